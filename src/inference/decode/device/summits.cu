// The highest score of each row: the twin of `Summit` in summit.rs. THREADS is the block's size.

struct Arguments {
  Field scores;
  u64 results, result_bytes;
  // The columns in a line of the map.
  u32 line, unused;
};

struct Summit {
  float value;
  int column;
  float slopes[2];
};

__device__ inline float slope(const Arguments &a, u32 at, u32 step, bool is_inside) {
  if (!is_inside) return 0.0f;
  return read(a.scores, blockIdx.x, at + step) - read(a.scores, blockIdx.x, at - step);
}

// A block searches one row.
extern "C" __global__ void __launch_bounds__(THREADS) find_summits(const Arguments a) {
  __shared__ Peak peaks[THREADS];
  Peak own = {-infinity(), -1, true};
  for (u32 column = threadIdx.x; column < a.scores.columns; column += THREADS) {
    own.offer(read(a.scores, blockIdx.x, column), column);
  }
  peaks[threadIdx.x] = own;
  __syncthreads();

  for (u32 gap = THREADS / 2; gap > 0; gap /= 2) {
    if (threadIdx.x < gap) {
      const Peak other = peaks[threadIdx.x + gap];
      own.finite &= other.finite;
      if (other.value > own.value || (other.value == own.value && other.column < own.column)) {
        own.value = other.value;
        own.column = other.column;
      }
      peaks[threadIdx.x] = own;
    }
    __syncthreads();
  }
  if (threadIdx.x != 0) return;

  Summit summit = {0.0f, -1, {0.0f, 0.0f}};
  if (own.finite) {
    const u32 at = own.column, across = at % a.line;
    summit.value = own.value;
    summit.column = own.column;
    summit.slopes[0] = slope(a, at, 1, across > 0 && across + 1 < a.line);
    summit.slopes[1] = slope(a, at, a.line, at >= a.line && at + a.line < a.scores.columns);
  }
  ((Summit *)(a.results + blockIdx.y * a.result_bytes))[blockIdx.x] = summit;
}
