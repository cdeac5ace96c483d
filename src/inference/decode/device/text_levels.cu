// A byte for each pixel of a map of text: the twin of text_levels.rs, which defines CERTAIN,
// NOT_FINITE and IMPROBABLE.

struct Arguments {
  Field scores;
  u64 results, result_bytes;
  u32 pixels, are_logits;
  float threshold, lowest, highest;
  u32 unused;
};

__device__ inline u8 level_of(const Arguments &a, float score) {
  if (!is_finite(score)) return NOT_FINITE;
  if (score < a.lowest || score > a.highest) return IMPROBABLE;
  const float probability = a.are_logits ? sigmoid(score) : score;
  if (probability <= a.threshold) return 0;
  return (u8)fminf(fmaxf(probability * CERTAIN + 0.5f, 1.0f), CERTAIN);
}

extern "C" __global__ void text_levels(const Arguments a) {
  const u32 pixel = blockIdx.x * blockDim.x + threadIdx.x;
  if (pixel >= a.result_bytes) return;
  u8 *levels = (u8 *)(a.results + blockIdx.y * a.result_bytes);
  levels[pixel] = pixel < a.pixels ? level_of(a, read(a.scores, pixel, 0)) : 0;
}
