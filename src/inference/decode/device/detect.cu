// Thresholding and NMS of a detector's table: the twin of scan.rs and of the NMS in cluster.rs.
//
// SCORES is the table's kind of scores, and THREADS the size of `keep_survivors`' blocks.

enum Scores { Given, Best, Softmax, Each };
enum Form : u32 { Corners, CornerAndSize, Centre, Cell, Anchored };
enum Curve : u32 { Linear, Sigmoid, Root };
enum Fit : u32 { Free, FitCorners, Sides, LastPixel };

struct Arguments {
  // `second` is the class of given scores, or the objectness of the best one.
  Field scores, second, boxes, angle, extra, row_count;
  // The lowest score threshold, each class's own, then each class's IoU threshold.
  const float *thresholds;
  // Each item's part begins with its result.
  u64 scratch, item_bytes, keys_offset, ranks_offset;
  // Where `deliver` puts the results.
  u64 results, result_bytes;
  u32 rows, classes, limit;
  Curve curve;
  // The columns of `scores` from the first up to the second are classes, and any other background.
  u32 class_columns[2];
  u32 y_first, by_confidence, nms, across_classes;
  Form form;
  Fit fit;
  u32 cells_per_line, stride[2];
  float size[2], scale[2], inset, least;
  u32 unused;
};

// A result is a header, then for each survivor a candidate and its extra columns.
struct Header {
  u32 survivors, non_finite, unknown_class, fractional_class;
};

struct Candidate {
  u32 row, class_id;
  float confidence, left, top, width, height, angle;
};

struct Rank {
  float score, class_id;
};

enum Verdict { Kept, Dropped, NonFinite, UnknownClass };
// The slot in the tally, after those of the verdicts, for kept classes that are not whole numbers.
const u32 FRACTIONAL = 4;

template <typename T>
__device__ inline T *scratch(const Arguments &a, u64 offset) {
  return (T *)(a.scratch + blockIdx.y * a.item_bytes + offset);
}

__device__ inline u64 survivor_offset(const Arguments &a, u32 slot) {
  return sizeof(Header) + slot * (sizeof(Candidate) + a.extra.columns * sizeof(float));
}

__device__ inline Candidate &survivor(const Arguments &a, u32 slot) {
  return *scratch<Candidate>(a, survivor_offset(a, slot));
}

__device__ inline float activate(const Arguments &a, float value) {
  if (a.curve == Linear || !is_finite(value)) return value;
  if (a.curve == Sigmoid) return sigmoid(value);
  return value > 0.0f ? __fsqrt_rn(fminf(value, 1.0f)) : 0.0f;
}

__device__ inline Rank rank_of(const Arguments &a, u32 row) {
  const float objectness = a.second.columns ? activate(a, read(a.second, row, 0)) : 1.0f;
  if (a.second.columns && !(is_finite(objectness) && objectness >= a.thresholds[0])) {
    return {objectness, 0.0f};
  }
  const SCORE_TYPE *scores = row_of<SCORE_TYPE>(a.scores, row);
  Peak peak = {-infinity(), -1, true};
#pragma unroll 16
  for (u32 column = a.class_columns[0]; column < a.class_columns[1]; column++) {
    peak.offer(widen(scores[column * a.scores.step]), column);
  }
  if (!peak.finite) return {not_a_number(), 0.0f};
  if (SCORES != Softmax) return {activate(a, peak.value) * objectness, (float)peak.column};

  // Without a background, this is one of the classes.
  const u32 background = a.class_columns[0] > 0 ? 0 : a.scores.columns - 1;
  const float no_object = widen(scores[background * a.scores.step]);
  if (!is_finite(no_object)) return {not_a_number(), 0.0f};
  const float highest = fmaxf(peak.value, no_object);
  float sum = 0.0f;
#pragma unroll 4
  for (u32 column = 0; column < a.scores.columns; column++) {
    sum += exponential(widen(scores[column * a.scores.step]) - highest);
  }
  return {exponential(peak.value - highest) / sum, (float)peak.column};
}

// Finds each row's best class. This reads nearly all of the output, so it has the whole GPU.
extern "C" __global__ void rank_rows(const Arguments a) {
  const u32 row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row < a.rows) scratch<Rank>(a, a.ranks_offset)[row] = rank_of(a, row);
}

// A candidate's index is its row, or with `Each` counts the classes of every row.
__device__ inline u32 per_row(const Arguments &a) { return SCORES == Each ? a.scores.columns : 1; }

__device__ inline Rank fetch(const Arguments &a, u32 index) {
  if (SCORES == Given) {
    return {activate(a, read_as<SCORE_TYPE>(a.scores, index, 0)), read(a.second, index, 0)};
  }
  if (SCORES != Each) return scratch<Rank>(a, a.ranks_offset)[index];
  const u32 column = index % per_row(a);
  const float value = read_as<SCORE_TYPE>(a.scores, index / per_row(a), column);
  return {activate(a, value), (float)column};
}

__device__ inline float within(float value, float most) { return fmaxf(fminf(value, most), 0.0f); }

template <int AXIS>
__device__ inline bool span(const Arguments &a, const float (&values)[4], u32 row, float &start,
                            float &length) {
  const float first = a.y_first ? values[1 - AXIS] : values[AXIS];
  const float second = a.y_first ? values[3 - AXIS] : values[AXIS + 2];
  const float size = a.size[AXIS];
  float low = first, high = second;
  if (a.form == Anchored) {
    start = first;
    length = second;
    return true;
  } else if (a.form == CornerAndSize) {
    high = first + second;
  } else if (a.form == Centre) {
    low = first - second * 0.5f;
    high = first + second * 0.5f;
  } else if (a.form == Cell) {
    const float unit = 35.0f;
    const u32 cell = AXIS == 0 ? row % a.cells_per_line : row / a.cells_per_line;
    const float centre = ((float)(cell * a.stride[AXIS]) + 0.5f) / unit;
    low = (first - centre) * -unit;
    high = (second + centre) * unit;
  }
  low *= a.scale[AXIS];
  high *= a.scale[AXIS];
  if (a.fit == FitCorners) {
    low = within(low, size - a.inset);
    high = within(high, size - a.inset);
  } else if (a.fit == LastPixel) {
    low = low >= size ? size - 1.0f : fmaxf(low, 0.0f);
    high = high >= size ? size - 1.0f : fmaxf(high, 0.0f);
  }
  start = a.fit == Sides ? within(low, size - 1.0f) : low;
  length = a.fit == Sides ? fminf(high - low, size - 1.0f) : high - low;
  return length >= a.least && is_finite(length);
}

__device__ inline Verdict examine(const Arguments &a, u32 index, Rank rank, Candidate &found) {
  if (!is_finite(rank.score)) return NonFinite;
  if (!(rank.score >= a.thresholds[0])) return Dropped;
  if (!(rank.class_id > -1.0f && rank.class_id < (float)a.classes)) return UnknownClass;
  found.row = index / per_row(a);
  found.class_id = (int)rank.class_id;
  found.confidence = rank.score;
  if (!(rank.score >= a.thresholds[1 + found.class_id])) return Dropped;

  found.angle = a.angle.columns ? read(a.angle, found.row, 0) : 0.0f;
  bool finite = is_finite(found.angle);
  float values[4];
#pragma unroll
  for (u32 i = 0; i < 4; i++) {
    values[i] = read(a.boxes, found.row, (a.form == Cell ? 4 * found.class_id : 0) + i);
  }
#pragma unroll
  for (u32 i = 0; i < 4; i++) finite &= is_finite(values[i]);
  if (!finite) return NonFinite;
  const bool fits = span<0>(a, values, found.row, found.left, found.width) &&
                    span<1>(a, values, found.row, found.top, found.height);
  return fits ? Kept : Dropped;
}

// Ascending keys are in falling confidence where that matters, and in index order among equals.
__device__ inline u64 key_of(const Arguments &a, u32 index, float confidence) {
  const u32 bits = confidence == 0.0f ? 0 : __float_as_uint(confidence);
  const u32 falling = bits >> 31 ? bits : bits ^ 0x7fffffffu;
  return (a.by_confidence ? (u64)falling << 32 : 0) | index;
}

__device__ inline Candidate candidate_of(const Arguments &a, u64 key) {
  Candidate found = {};
  examine(a, (u32)key, fetch(a, (u32)key), found);
  return found;
}

// A bitonic sort by the whole block. `keys` has room up to the next power of two.
__device__ inline void sort(u64 *keys, u32 count) {
  u32 padded = 1;
  while (padded < count) padded *= 2;
  for (u32 i = count + threadIdx.x; i < padded; i += THREADS) keys[i] = ~0ull;
  __syncthreads();
  for (u32 run = 2; run <= padded; run *= 2) {
    for (u32 gap = run / 2; gap > 0; gap /= 2) {
      for (u32 pair = threadIdx.x; pair < padded / 2; pair += THREADS) {
        const u32 low = 2 * pair - (pair & (gap - 1));
        const u64 first = keys[low], second = keys[low + gap];
        if ((first > second) == ((low & run) == 0)) {
          keys[low] = second;
          keys[low + gap] = first;
        }
      }
      __syncthreads();
    }
  }
}

__device__ inline float iou(const Candidate &a, const Candidate &b) {
  const float width = fminf(a.left + a.width, b.left + b.width) - fmaxf(a.left, b.left);
  const float height = fminf(a.top + a.height, b.top + b.height) - fmaxf(a.top, b.top);
  if (width <= 0.0f || height <= 0.0f) return 0.0f;
  const float shared = width * height;
  const float both = a.width * a.height + b.width * b.height - shared;
  return both == 0.0f ? 0.0f : shared / both;
}

const u32 SHARED_KEYS = 2048;
// Candidates that are read at a time, and those among them that are settled at a time.
const u32 TILE = 512, GROUP = 64;
static_assert(THREADS >= TILE && THREADS % GROUP == 0, "a thread reads one candidate of a tile");

// Greedy NMS of the sorted candidates. All threads compare a group with the survivors so far and
// with itself; what is left to do in order is a few operations on bit masks.
__device__ inline u32 suppress(const Arguments &a, const u64 *keys, u32 count) {
  __shared__ Candidate tile[TILE];
  __shared__ float max_iou[TILE];
  // For each member, the members that overlap it too much; its own bit stands for the survivors.
  __shared__ u64 rivals[GROUP];
  __shared__ u64 winners;
  const u32 member = threadIdx.x % GROUP, share = threadIdx.x / GROUP, shares = THREADS / GROUP;
  u32 survivors = 0;
  if (share == 0) rivals[member] = 0;

  for (u32 start = 0; start < count; start += TILE) {
    const u32 tile_size = min(TILE, count - start);
    if (threadIdx.x < tile_size) {
      tile[threadIdx.x] = candidate_of(a, keys[start + threadIdx.x]);
      max_iou[threadIdx.x] = a.thresholds[1 + a.classes + tile[threadIdx.x].class_id];
    }
    __syncthreads();

    for (u32 first = 0; first < tile_size; first += GROUP) {
      const u32 members = min(GROUP, tile_size - first);
      if (member < members) {
        const Candidate own = tile[first + member];
        const float limit = max_iou[first + member];
        const auto yields = [&](const Candidate &other) {
          const bool competes = a.across_classes || other.class_id == own.class_id;
          return competes && !(iou(own, other) <= limit);
        };
        u64 found = 0;
        for (u32 slot = share; slot < survivors && !found; slot += shares) {
          if (yields(survivor(a, slot))) found = 1ull << member;
        }
        for (u32 other = share; other < member; other += shares) {
          if (yields(tile[first + other])) found |= 1ull << other;
        }
        if (found) atomicOr(&rivals[member], found);
      }
      __syncthreads();

      if (threadIdx.x == 0) {
        u64 won = 0;
#pragma unroll 8
        for (u32 next = 0; next < members; next++) {
          const u64 with_next = won | 1ull << next;
          if (!(rivals[next] & with_next)) won = with_next;
        }
        winners = won;
      }
      __syncthreads();

      if (share == 0) {
        const u32 before = __popcll(winners & ((1ull << member) - 1));
        if (winners >> member & 1) survivor(a, survivors + before) = tile[first + member];
        rivals[member] = 0;
      }
      survivors += __popcll(winners);
      __syncthreads();
    }
  }
  return survivors;
}

// A block makes one item's result.
extern "C" __global__ void __launch_bounds__(THREADS) keep_survivors(const Arguments a) {
  __shared__ u64 shared_keys[SHARED_KEYS];
  __shared__ u32 tally[FRACTIONAL + 1];
  if (threadIdx.x <= FRACTIONAL) tally[threadIdx.x] = 0;
  __syncthreads();

  u32 rows = a.rows;
  if (a.row_count.columns) rows = (u32)fminf(fmaxf(read(a.row_count, 0, 0), 0.0f), (float)rows);
  const u32 candidates = rows * per_row(a);
  u64 *keys = scratch<u64>(a, a.keys_offset);
  // Fetching several ahead overlaps their latencies.
  const u32 AHEAD = 4;
  for (u32 first = threadIdx.x; first < candidates; first += AHEAD * THREADS) {
    Rank ranks[AHEAD];
#pragma unroll
    for (u32 i = 0; i < AHEAD; i++) ranks[i] = fetch(a, min(first + i * THREADS, candidates - 1));
#pragma unroll
    for (u32 i = 0; i < AHEAD; i++) {
      const u32 index = first + i * THREADS;
      Candidate found;
      const Verdict verdict = index < candidates ? examine(a, index, ranks[i], found) : Dropped;
      if (verdict == Dropped) continue;
      const u32 slot = atomicAdd(&tally[verdict], 1u);
      if (verdict == Kept) {
        if (ranks[i].class_id != (float)found.class_id) atomicAdd(&tally[FRACTIONAL], 1u);
        (slot < SHARED_KEYS ? shared_keys : keys)[slot] = key_of(a, index, found.confidence);
      }
    }
  }
  __syncthreads();

  u32 count = tally[Kept];
  if (count <= SHARED_KEYS) {
    sort(shared_keys, count);
    keys = shared_keys;
  } else {
    for (u32 slot = threadIdx.x; slot < SHARED_KEYS; slot += THREADS) {
      keys[slot] = shared_keys[slot];
    }
    sort(keys, count);
  }
  count = min(count, a.limit);

  if (a.nms) {
    count = suppress(a, keys, count);
  } else {
    for (u32 slot = threadIdx.x; slot < count; slot += THREADS) {
      survivor(a, slot) = candidate_of(a, keys[slot]);
    }
    __syncthreads();
  }

  for (u32 i = threadIdx.x; i < count * a.extra.columns; i += THREADS) {
    Candidate &owner = survivor(a, i / a.extra.columns);
    const u32 column = i % a.extra.columns;
    ((float *)(&owner + 1))[column] = read(a.extra, owner.row, column);
  }
  if (threadIdx.x == 0) {
    *scratch<Header>(a, 0) = {count, tally[NonFinite], tally[UnknownClass], tally[FRACTIONAL]};
  }
}

// Copies as much of each result as is in use to pinned host memory. A plain copy would have to
// know that size on the host.
extern "C" __global__ void deliver(const Arguments a) {
  const u32 *from = scratch<u32>(a, 0);
  u32 *to = (u32 *)(a.results + blockIdx.y * a.result_bytes);
  const u64 words = survivor_offset(a, scratch<Header>(a, 0)->survivors) / sizeof(u32);
  for (u64 i = threadIdx.x; i < words; i += blockDim.x) to[i] = from[i];
}
