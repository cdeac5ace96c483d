// What the decoding kernels share. Each has a twin on the host, and gives the same bits.
//
// SCORE_TYPE names the element type of the scores, which are read in the hot loops.

typedef unsigned int u32;
typedef unsigned long long u64;
typedef signed char i8;
typedef unsigned char u8;
typedef long long i64;

struct f16 {
  unsigned short bits;
};

enum Type : u32 { F32, F16, I8, I32, I64, U8 };

// Columns of an output, for all items. Without columns, the table has no such field.
struct Field {
  u64 address, item_bytes;
  u32 row_step, step, columns;
  Type type;
};

template <typename T>
__device__ inline float widen(T value) {
  return (float)value;
}

__device__ inline float widen(f16 value) {
  float wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(value.bits));
  return wide;
}

// A block works on the item of its second index.
template <typename T>
__device__ inline const T *row_of(const Field &field, u32 row) {
  return (const T *)(field.address + blockIdx.y * field.item_bytes) + row * field.row_step;
}

template <typename T>
__device__ inline float read_as(const Field &field, u32 row, u32 column) {
  return widen(row_of<T>(field, row)[column * field.step]);
}

__device__ inline float read(const Field &field, u32 row, u32 column) {
  switch (field.type) {
    case F32: return read_as<float>(field, row, column);
    case F16: return read_as<f16>(field, row, column);
    case I8: return read_as<i8>(field, row, column);
    case I32: return read_as<int>(field, row, column);
    case I64: return read_as<i64>(field, row, column);
    default: return read_as<u8>(field, row, column);
  }
}

__device__ inline float infinity() { return __int_as_float(0x7f800000); }
__device__ inline float not_a_number() { return __int_as_float(0x7fc00000); }
__device__ inline bool is_finite(float value) { return fabsf(value) < infinity(); }

__device__ inline float exponential(float x) {
  const float round = 12582912.0f;
  const float factorials[8] = {5040.0f, 720.0f, 120.0f, 24.0f, 6.0f, 2.0f, 1.0f, 1.0f};
  x = fminf(fmaxf(x, -87.0f), 87.0f);
  const float power = (x * 1.44269504088896341f + round) - round;
  const float rest = (x - power * (355.0f / 512.0f)) - power * -2.1219444e-4f;
  float series = 0.0f;
#pragma unroll
  for (int i = 0; i < 8; i++) series = series * rest + 1.0f / factorials[i];
  return series * __int_as_float(((int)power + 127) << 23);
}

__device__ inline float sigmoid(float x) { return 1.0f / (1.0f + exponential(-x)); }

// The first of the highest values above a floor.
struct Peak {
  float value;
  int column;
  bool finite;

  __device__ void offer(float other, u32 other_column) {
    finite &= is_finite(other);
    if (other > value) {
      value = other;
      column = other_column;
    }
  }
};
