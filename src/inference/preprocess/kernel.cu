// Crops, scales, converts, pads, normalises and lays out every item of a batch in one launch.
//
// cpu/ does the same arithmetic in the same order; a change here needs the same change there.
// The structs are documented in job.rs, colour.rs, depth.rs and normalise.rs. device.rs defines
// THREADS, METHOD, ELEMENT, CHANNELS and NHWC.

#define NEAREST 0
#define BILINEAR 1
#define HALF_PIXEL 2
#define CUBIC 3
#define SUPER 4
#define LANCZOS 5

#define INLINE __device__ __forceinline__

typedef unsigned char u8;
typedef unsigned int u32;
typedef unsigned long long u64;

constexpr int COLOUR_BITS = 21;
constexpr int GAIN_BITS = 16;

struct Plane {
  const u8* data;
  u32 pitch, step;
};

struct Axis {
  float origin, ratio;
  int first, last;
  u32 shift, split;
};

// How samples are read: the kernel has a path for each.
struct Bytes {};
struct Words {
  u32 gain, high;
};

struct alignas(16) Job {
  Plane planes[3];
  Axis axes[2][2];
  int start[2], size[2];
  int matrix[3][4], grey[4];
  u32 planes_read, turned;
  float skews[2][2];
  Words words;
};
static_assert(sizeof(Job) == 256, "job.rs has another layout");

struct Terms {
  float offset, scale, mean, gain;
};

#if ELEMENT == 0
typedef float Element;
INLINE Element to_element(float value) { return value; }
#elif ELEMENT == 1
typedef unsigned short Element;
INLINE Element to_element(float value) {
  Element bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
  return bits;
}
#elif ELEMENT == 2
typedef u8 Element;
INLINE Element to_element(float value) { return (int)value; }
#else
typedef int Element;
INLINE Element to_element(float value) { return (int)value; }
#endif

struct Arguments {
  const u32* jobs;
  Element* out;
  const u8* mean_image;
  int width, height;
  Terms terms[3];
  int pad;
};

INLINE int clamp(int value, int low, int high) { return min(max(value, low), high); }

// Unlike __ldg, this lets the compiler keep what it has read of the job across the load.
INLINE int load(const u8* address) {
  const bool global = __isGlobal(address);
  __builtin_assume(global);
  return *address;
}

INLINE int level(Bytes, const u8* sample) { return load(sample); }

INLINE int level(Words words, const u8* sample) {
  const u32 word = load(sample + words.high) << 8 | load(sample + (1 - words.high));
  return min((word * words.gain + (1u << (GAIN_BITS - 1))) >> GAIN_BITS, 255u);
}

template <class Depth>
INLINE int read(Depth depth, const Plane& plane, int x, int y) {
  return level(depth, plane.data + (u64)(u32)y * plane.pitch + (u64)(u32)x * plane.step);
}

#if METHOD == NEAREST

INLINE int nearest(const Axis& axis, int i) {
  return clamp((int)fmaf(i, axis.ratio, axis.origin), axis.first, axis.last);
}

template <class Depth>
INLINE int sample(Depth depth, const Plane& plane, const Axis* axes, int i, int j) {
  return read(depth, plane, nearest(axes[0], i), nearest(axes[1], j));
}

#elif METHOD == BILINEAR || METHOD == HALF_PIXEL

// The precision of a texture unit's weights, or of OpenCV's.
constexpr int BITS = METHOD == BILINEAR ? 8 : 11;
constexpr int ONE = 1 << BITS;

struct Between {
  int low, high, weight;
};

INLINE Between between(const Axis& axis, int i) {
  int fixed = (int)(fmaf(i, axis.ratio, axis.origin) * ONE + 0.5f) - ONE / 2;
  int low = fixed >> BITS;
  return {clamp(low, axis.first, axis.last), clamp(low + 1, axis.first, axis.last),
          fixed & (ONE - 1)};
}

template <class Depth>
INLINE int sample(Depth depth, const Plane& plane, const Axis* axes, int i, int j) {
  Between x = between(axes[0], i), y = between(axes[1], j);
  int a = read(depth, plane, x.low, y.low), b = read(depth, plane, x.high, y.low);
  int c = read(depth, plane, x.low, y.high), d = read(depth, plane, x.high, y.high);
  int sum = a * ONE + (b - a) * x.weight + (c - a) * y.weight;
  int twist = a - b - c + d, both = x.weight * y.weight;
  if (METHOD == BILINEAR) return (sum + twist * ((both + ONE / 2) >> BITS)) >> BITS;
  // The true sum fits 31 bits, though its terms may not.
  return ((u32)sum * ONE + (u32)twist * both + ONE * ONE / 2) >> (2 * BITS);
}

#else

// The pixels that a wide filter weighs for one sample, along one axis.
struct Window {
  int base, stride, limit, begin, taps;
  float from, to;

  INLINE Window(const Axis& axis, int i) {
    base = min(axis.first + (int)(i & axis.split), axis.last);
    stride = 1 << axis.split;
    limit = (axis.last - base) >> axis.split;
    float at = i >> axis.split;
    if (METHOD == SUPER) {
      from = at * axis.ratio;
      to = (at + 1.0f) * axis.ratio;
      begin = (int)from;
      taps = max((int)ceilf(to) - begin, 1);
    } else {
      float centre = (at + 0.5f) * axis.ratio - 0.5f, whole = floorf(centre);
      taps = METHOD == CUBIC ? 4 : 6;
      begin = (int)whole - (taps / 2 - 1);
      from = to = fminf(fmaxf(centre - whole, 1e-6f), 0.999999f);
    }
  }

  INLINE int pixel(int tap) const { return base + stride * clamp(begin + tap, 0, limit); }

  // Up to a factor that all taps share.
  INLINE float weight(int tap) const {
    if (METHOD == SUPER) {
      float left = begin + tap;
      return fminf(left + 1.0f, to) - fmaxf(left, from);
    }
    if (METHOD == CUBIC)
      return (tap & 1 ? -1.0f : 1.0f) * (tap % 3 ? 3.0f : 1.0f) / (tap - 1 - from);
    float x = tap - 2 - from, angle = x * 1.0471976f, square = angle * angle, window = 1.0f;
#pragma unroll
    for (int n = 14; n > 0; n -= 2) window = 1.0f - window * square * (1.0f / (n * (n + 1)));
    return (tap & 1 ? -window : window) / x;
  }
};

template <class Depth>
__device__ __noinline__ int sample(Depth depth, const Plane& plane, const Axis* axes, int i,
                                   int j) {
  Window x(axes[0], i), y(axes[1], j);
  float total = 0.0f, x_weights = 0.0f, y_weights = 0.0f;
  for (int across = 0; across < x.taps; ++across) x_weights += x.weight(across);
  for (int down = 0; down < y.taps; ++down) {
    float row = 0.0f;
    for (int across = 0; across < x.taps; ++across)
      row += x.weight(across) * read(depth, plane, x.pixel(across), y.pixel(down));
    total += y.weight(down) * row;
    y_weights += y.weight(down);
  }
  return (int)fminf(fmaxf(total / (x_weights * y_weights) + 0.5f, 0.0f), 255.0f);
}

#endif

INLINE int mix(const int* row, int a, int b, int c) {
  return clamp((row[0] * a + (row[1] * b + row[2] * c + row[3])) >> COLOUR_BITS, 0, 255);
}

// The network's levels for the target's 2x2 pixels from (i, j), which are even. With SHARED they
// have one chroma sample. Reads are clamped, so pixels past the target's edge do no harm.
template <bool SHARED>
INLINE void convert(const Job& job, int i, int j, int (&levels)[4][CHANNELS]) {
  const Axis* chroma = job.axes[1];
  int samples[4][3] = {};
#pragma unroll
  for (int n = 0; n < 4; ++n) {
    int x = i + n % 2, y = j + n / 2;
    samples[n][0] = sample(Bytes(), job.planes[0], job.axes[0], x, y);
    if (CHANNELS == 1 && job.planes_read == 1) continue;
#pragma unroll
    for (int p = 1; p < 3; ++p)
      samples[n][p] = SHARED && n > 0
                          ? samples[0][p]
                          : sample(Bytes(), job.planes[p], chroma, x >> chroma[0].shift,
                                   y >> chroma[1].shift);
  }
#pragma unroll
  for (int n = 0; n < 4; ++n) {
    int mixed[3];
#pragma unroll
    for (int k = 0; k < 3; ++k)
      mixed[k] = mix(job.matrix[k], samples[n][0], samples[n][1], samples[n][2]);
#pragma unroll
    for (int k = 0; k < CHANNELS; ++k)
      levels[n][k] = CHANNELS == 1 ? mix(job.grey, mixed[0], mixed[1], mixed[2]) : mixed[k];
  }
}

// The network's levels, a byte each, of a pixel's samples, also a byte each.
INLINE u32 convert_pixel(const Job& job, u32 samples) {
  int levels[3];
#pragma unroll
  for (int k = 0; k < 3; ++k)
    levels[k] = mix(job.matrix[k], samples & 255, (samples >> 8) & 255, samples >> 16);
  if (CHANNELS == 1) return mix(job.grey, levels[0], levels[1], levels[2]);
  return levels[0] | levels[1] << 8 | levels[2] << 16;
}

// The network's levels for pixel (i, j) of an upright crop of samples that have two bytes.
INLINE u32 deep_pixel(const Job& job, int i, int j) {
  u32 samples = 0;
#pragma unroll 1
  for (u32 p = 0; p < job.planes_read; ++p) {
    const Axis* axes = job.axes[min(p, 1u)];
    const int x = i >> axes[0].shift, y = j >> axes[1].shift;
    samples |= sample(job.words, job.planes[p], axes, x, y) << (8 * p);
  }
  return convert_pixel(job, samples);
}

// Where a sample of a turned crop lies along one axis of a plane.
struct Neighbours {
  int low, high;
  float weight, inside;

  INLINE Neighbours(const Axis& axis, float skew, float along, float across) {
    const float end = axis.last + 1;
    float position = fmaf(across, skew, fmaf(along, axis.ratio, axis.origin));
    position = fminf(fmaxf(position - 0.5f, -1.0f), end);
    const float whole = floorf(position);
    low = clamp((int)whole, 0, axis.last);
    high = clamp((int)whole + 1, 0, axis.last);
    weight = position - whole;
    inside = fminf(fminf(position + 1.0f, end - position), 1.0f);
  }
};

INLINE float blend(float from, float to, float weight) { return from + (to - from) * weight; }

// The network's levels for pixel (i, j) of a turned crop, a byte each. Its loop stays rolled, and
// so does its caller's, because their registers would count against upright crops too.
template <class Depth>
INLINE u32 turned_pixel(Depth depth, const Job& job, int i, int j, int pad) {
  u32 samples = 0;
  float inside = 0.0f;
#pragma unroll 1
  for (u32 p = 0; p < job.planes_read; ++p) {
    const Plane& plane = job.planes[p];
    const u32 kind = min(p, 1u);
    const Neighbours x(job.axes[kind][0], job.skews[kind][0], i, j);
    const Neighbours y(job.axes[kind][1], job.skews[kind][1], j, i);
    const float upper =
        blend(read(depth, plane, x.low, y.low), read(depth, plane, x.high, y.low), x.weight);
    const float lower =
        blend(read(depth, plane, x.low, y.high), read(depth, plane, x.high, y.high), x.weight);
    samples |= (u32)(blend(upper, lower, y.weight) + 0.5f) << (8 * p);
    if (p == 0) inside = x.inside * y.inside;
  }
  const u32 levels = convert_pixel(job, samples);
  u32 bytes = 0;
#pragma unroll
  for (int k = 0; k < CHANNELS; ++k)
    bytes |= (u32)(blend(pad, (levels >> (8 * k)) & 255, inside) + 0.5f) << (8 * k);
  return bytes;
}

struct alignas(2 * sizeof(Element)) Pair {
  Element first, second;
};

// Normalises and writes the levels of two neighbouring pixels, of which one may not exist.
INLINE void write_pair(const Arguments& arguments, int pixel, const bool (&exists)[2],
                       int (&levels)[2 * CHANNELS], Element* out) {
  if (arguments.mean_image) {
#pragma unroll
    for (int n = 0; n < 2 * CHANNELS; ++n)
      if (exists[n / CHANNELS]) levels[n] -= load(arguments.mean_image + (pixel * CHANNELS + n));
  }
  Element values[2 * CHANNELS];
#pragma unroll
  for (int n = 0; n < 2 * CHANNELS; ++n) {
    const Terms& terms = arguments.terms[n % CHANNELS];
    values[n] = to_element((terms.scale * (levels[n] - terms.offset) - terms.mean) * terms.gain);
  }

  const int plane = arguments.width * arguments.height, first = NHWC ? pixel * CHANNELS : pixel;
  if (exists[0] && exists[1] && (u64)(out + first) % sizeof(Pair) == 0 &&
      (NHWC || plane % 2 == 0)) {
    Pair* pairs = (Pair*)(out + first);
#pragma unroll
    for (int k = 0; k < CHANNELS; ++k) {
      if (NHWC) pairs[k] = {values[2 * k], values[2 * k + 1]};
      else pairs[k * (plane / 2)] = {values[k], values[CHANNELS + k]};
    }
  } else {
#pragma unroll
    for (int n = 0; n < 2 * CHANNELS; ++n)
      if (exists[n / CHANNELS])
        out[first + (NHWC ? n : n % CHANNELS * plane + n / CHANNELS)] = values[n];
  }
}

// Writes an item's 2x2 block number `block`. Blocks are aligned with the target, as chroma is, so
// with an odd offset the first ones stick out of the tensor.
INLINE void write_block(const Arguments& arguments, const Job& job, u32 block, Element* out) {
  const int width = arguments.width, height = arguments.height;
  const int odd_x = job.start[0] & 1, odd_y = job.start[1] & 1;
  const u32 across = (width + odd_x + 1) / 2;
  const int left = 2 * (int)(block % across) - odd_x, top = 2 * (int)(block / across) - odd_y;
  if (top >= height) return;

  const int i = left - job.start[0], j = top - job.start[1];
  const bool covered = (u32)i < (u32)job.size[0] && (u32)j < (u32)job.size[1];
  int levels[4][CHANNELS] = {};
  if (covered) {
    if (METHOD != HALF_PIXEL && job.axes[1][0].shift && job.axes[1][1].shift)
      convert<true>(job, i, j, levels);
    else
      convert<false>(job, i, j, levels);
  }

  const bool exists[2] = {left >= 0, left + 1 < width};
#pragma unroll
  for (int row = 0; row < 2; ++row) {
    if ((u32)(top + row) >= (u32)height) continue;
    int pair[2 * CHANNELS];
#pragma unroll
    for (int n = 0; n < 2 * CHANNELS; ++n) {
      const int column = n / CHANNELS;
      const bool shown = covered && i + column < job.size[0] && j + row < job.size[1];
      pair[n] = shown ? levels[2 * row + column][n % CHANNELS] : arguments.pad;
    }
    write_pair(arguments, (top + row) * width + left, exists, pair, out);
  }
}

INLINE u32 lone_pixel(const Job& job, int i, int j, int pad) {
  if (!job.turned) return deep_pixel(job, i, j);
  if (job.words.gain) return turned_pixel(job.words, job, i, j, pad);
  return turned_pixel(Bytes(), job, i, j, pad);
}

// Writes the 2x2 block number `block` of a turned or deep item, a pixel at a time.
INLINE void write_pixels(const Arguments& arguments, const Job& job, u32 block, Element* out) {
  const u32 across = (arguments.width + 1) / 2;
  const int left = 2 * (int)(block % across), top = 2 * (int)(block / across);
#pragma unroll 1
  for (int n = 0; n < 4; ++n) {
    const int x = left + n % 2, y = top + n / 2;
    if (x >= arguments.width || y >= arguments.height) continue;
    const int i = x - job.start[0], j = y - job.start[1];
    const bool shown = (u32)i < (u32)job.size[0] && (u32)j < (u32)job.size[1];
    const u32 bytes = shown ? lone_pixel(job, i, j, arguments.pad) : arguments.pad * 0x010101u;
    int pair[2 * CHANNELS] = {};
#pragma unroll
    for (int k = 0; k < CHANNELS; ++k) pair[k] = (bytes >> (8 * k)) & 255;
    const bool exists[2] = {true, false};
    write_pair(arguments, y * arguments.width + x, exists, pair, out);
  }
}

// The grid's y counts items.
extern "C" __global__ void __launch_bounds__(THREADS) preprocess(const Arguments arguments) {
  constexpr u32 WORDS = sizeof(Job) / sizeof(u32);
  static_assert(WORDS <= THREADS, "a thread copies one word of the job");
  __shared__ union {
    Job job;
    u32 words[WORDS];
  } item;
  if (threadIdx.x < WORDS)
    item.words[threadIdx.x] = arguments.jobs[blockIdx.y * WORDS + threadIdx.x];
  __syncthreads();
  const u64 elements = arguments.width * arguments.height * CHANNELS;
  const u32 block = blockIdx.x * THREADS + threadIdx.x;
  Element* const out = arguments.out + blockIdx.y * elements;
  if (item.job.turned || item.job.words.gain) write_pixels(arguments, item.job, block, out);
  else write_block(arguments, item.job, block, out);
}
