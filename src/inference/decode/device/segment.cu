// The best class of each pixel. THREADS is the block's size, and PIXELS each thread's share.

struct Arguments {
  Field scores;
  const float *floor;
  // For each item: a class per pixel, then each block's count of pixels that are not finite.
  int *results;
  u32 pixels, result_words;
};

extern "C" __global__ void __launch_bounds__(THREADS) best_classes(const Arguments a) {
  __shared__ int non_finite;
  if (threadIdx.x == 0) non_finite = 0;
  __syncthreads();

  // Pixels past the end repeat the last one, which keeps branches away from the loads.
  const u32 first = blockIdx.x * THREADS * PIXELS + threadIdx.x;
  const SCORE_TYPE *scores[PIXELS];
  Peak peaks[PIXELS];
#pragma unroll
  for (u32 i = 0; i < PIXELS; i++) {
    scores[i] = row_of<SCORE_TYPE>(a.scores, min(first + i * THREADS, a.pixels - 1));
    peaks[i] = {*a.floor, -1, true};
  }
#pragma unroll 4
  for (u32 column = 0; column < a.scores.columns; column++) {
#pragma unroll
    for (u32 i = 0; i < PIXELS; i++) {
      peaks[i].offer(widen(scores[i][column * a.scores.step]), column);
    }
  }

  int *result = a.results + (u64)blockIdx.y * a.result_words;
#pragma unroll
  for (u32 i = 0; i < PIXELS; i++) {
    if (first + i * THREADS < a.pixels) {
      result[first + i * THREADS] = peaks[i].column;
      if (!peaks[i].finite) atomicAdd(&non_finite, 1);
    }
  }
  __syncthreads();
  if (threadIdx.x == 0) result[a.pixels + blockIdx.x] = non_finite;
}
