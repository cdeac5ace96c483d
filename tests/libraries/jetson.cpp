// A strict stand-in for a Jetson's libcuda, libnvbufsurface and libnvbufsurftransform, as one library.
//
// -DJETPACK=5 is Xavier with DeepStream 6.3's structs, 6 is Orin with 9.1's, and 7 is Thor. Any use
// that NVIDIA's headers or manuals forbid ends the process. Device addresses cannot be read by the
// host, block-linear bytes are scrambled, and a transform writes its pixels only when it is waited for.

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

namespace {

constexpr bool HAS_NVGPU = JETPACK < 7;
constexpr uint64_t DEVICE_BIT = 1ull << 62;
constexpr int PRIMARY = 1;
enum Memory { Default, Pinned, Device, Unified, Array, Handle, System };
enum Compute { AnyCompute, Gpu, Vic };
enum Format { Grey = 1, Nv12 = 6, Rgba = 19, Rgb = 27 };

struct Params {
  uint32_t width, height, pitch, format, layout;
  uint64_t descriptor;
  uint32_t bytes;
  uint64_t data;
  uint32_t planes, widths[4], heights[4], pitches[4], offsets[4], sizes[4], steps[4];
  void *unused[20];
  void *egl_image;
  void *rest[JETPACK == 5 ? 8 : 12];
};
static_assert(sizeof(Params) == (JETPACK == 5 ? 384 : 416));

struct Batch {
  uint32_t gpu, size, filled;
  bool is_contiguous;
  uint32_t memory;
  Params *list;
  uint64_t reserved[JETPACK == 5 ? 4 : 5];
};

struct Request {
  uint32_t gpu, width, height, bytes, is_contiguous, format, layout, memory;
  uint64_t reserved[4];
};

struct Session {
  uint32_t compute, gpu;
  void *stream;
  uint64_t reserved[4];
};

struct Transform {
  uint32_t flags, flip, filter;
  void *from_rect, *to_rect;
  uint64_t reserved[4];
};

struct EglFrame {
  uint64_t planes[3];
  uint32_t width, height, depth, pitch, count, channels, type;
};

// What is behind one surface's descriptor.
struct Surface {
  Params shape;
  uint32_t memory;
  std::vector<uint8_t> bytes;
  bool has_image = false;
  int registered_in = 0;
  int transforms = 0;

  uint8_t &at(uint32_t plane, uint32_t row, uint32_t column) {
    const size_t place = shape.offsets[plane] + row * shape.pitches[plane] + column;
    return bytes[shape.layout ? bytes.size() - 1 - place : place];
  }
};

struct Fence {
  uint64_t from, to;
  bool is_waited = false;
};

std::recursive_mutex turn;
std::map<uint64_t, Surface> surfaces;
std::set<Fence *> fences;
std::map<std::string, int> calls;
std::string failing;
thread_local std::vector<long> contexts;
thread_local Session session;
thread_local bool has_session;

#define REQUIRE(condition) \
  if (!(condition)) fprintf(stderr, "misuse in %s: %s\n", __func__, #condition), abort()

#define ENTER(failure)                              \
  std::lock_guard<std::recursive_mutex> held(turn); \
  calls[__func__]++;                                \
  if (failing == __func__) return failure

long current() { return contexts.empty() ? 0 : contexts.back(); }

template <size_t N>
bool is_zero(const uint64_t (&words)[N]) {
  for (uint64_t word : words) {
    if (word) return false;
  }
  return true;
}

Surface &surface_of(uint64_t descriptor) {
  REQUIRE(surfaces.count(descriptor));
  return surfaces[descriptor];
}

// The rows are oddly padded, and the planes lie apart.
Params lay_out(const Request &request) {
  Params params{request.width, request.height, 0, request.format, request.layout};
  params.planes = request.format == Nv12 ? 2 : 1;
  for (uint32_t plane = 0; plane < params.planes; plane++) {
    params.widths[plane] = (request.width + plane) >> plane;
    params.heights[plane] = (request.height + plane) >> plane;
    params.steps[plane] = request.format == Rgba ? 4 : request.format == Rgb ? 3 : 1 + plane;
    params.pitches[plane] = params.widths[plane] * params.steps[plane] + 13 + 6 * plane;
    params.offsets[plane] = params.bytes + 77 * plane;
    params.bytes = params.offsets[plane] + params.pitches[plane] * params.heights[plane];
  }
  params.pitch = params.pitches[0];
  return params;
}

template <typename Visit>
void for_each_byte(const Params &shape, Visit visit) {
  for (uint32_t plane = 0; plane < shape.planes; plane++) {
    for (uint32_t row = 0; row < shape.heights[plane]; row++) {
      for (uint32_t column = 0; column < shape.widths[plane] * shape.steps[plane]; column++) {
        visit(plane, row, column);
      }
    }
  }
}

bool suits_vic(const Params &shape) {
  const bool is_even = shape.format != Nv12 || (shape.width % 2 == 0 && shape.height % 2 == 0);
  return shape.width >= 16 && shape.height >= 16 && is_even && shape.format != Rgb && shape.format != Grey;
}

// A surface's pixels may be touched only in the context that has registered it, between transforms.
void *reach(uint64_t address) {
  auto *bytes = reinterpret_cast<uint8_t *>(address & ~DEVICE_BIT);
  for (auto &[descriptor, surface] : surfaces) {
    if (bytes < surface.bytes.data() || bytes >= surface.bytes.data() + surface.bytes.size()) continue;
    REQUIRE(surface.transforms == 0);
    REQUIRE(surface.memory != Array || surface.registered_in == current());
  }
  return bytes;
}

}  // namespace

extern "C" {

int cuInit() { return 0; }
int cuDeviceGetCount(int *count) { return *count = 1, 0; }
int cuDeviceGet(int *device) { return *device = 0, 0; }
int cuDeviceGetName(char *name) { return strcpy(name, "Jetson"), 0; }
int cuDeviceGetAttribute(int *value) { return *value = 1, 0; }
int cuDriverGetVersion(int *version) { return *version = 11040, 0; }
int cuDevicePrimaryCtxRetain(long *context) { return *context = PRIMARY, 0; }
int cuCtxCreate_v2(long *context) { return contexts.push_back(*context = PRIMARY + 1), 0; }
int cuCtxPushCurrent_v2(long context) { return contexts.push_back(context), 0; }
int cuCtxPopCurrent_v2() { return contexts.pop_back(), 0; }
int cuCtxSetCurrent(long context) { return contexts = {context}, 0; }
int cuStreamCreate(long *stream) { return *stream = current(), 0; }
int cuStreamSynchronize() { return 0; }
int cuPointerGetAttributes() { return 0; }
int cuMemGetInfo_v2(size_t *free, size_t *total) { return *free = *total = 1ul << 33, 0; }
int cuMemAlloc_v2(uint64_t *address, size_t bytes) { return *address = uint64_t(malloc(bytes)) | DEVICE_BIT, 0; }
int cuMemFree_v2(uint64_t address) { return free(reinterpret_cast<void *>(address & ~DEVICE_BIT)), 0; }

int cuMemcpyAsync(uint64_t to, uint64_t from, size_t bytes) {
  ENTER(1);
  REQUIRE(current());
  memcpy(reach(to), reach(from), bytes);
  return 0;
}

int cuGraphicsEGLRegisterImage(uint64_t *resource, uint64_t image, unsigned flags) {
  ENTER(999);
  Surface &surface = surface_of(image);
  REQUIRE(current() && flags == 0 && surface.has_image && !surface.registered_in);
  surface.registered_in = current();
  *resource = image;
  return 0;
}

int cuGraphicsResourceGetMappedEglFrame(EglFrame *frame, uint64_t resource) {
  ENTER(999);
  Surface &surface = surface_of(resource);
  REQUIRE(surface.registered_in == current());
  for (uint32_t plane = 0; plane < surface.shape.planes; plane++) {
    frame->planes[plane] = (uint64_t(surface.bytes.data()) + surface.shape.offsets[plane]) | DEVICE_BIT;
  }
  frame->pitch = surface.shape.pitch;
  frame->count = surface.shape.planes;
  frame->type = surface.shape.layout == 0;
  return 0;
}

int cuGraphicsUnregisterResource(uint64_t resource) {
  ENTER(999);
  Surface &surface = surface_of(resource);
  REQUIRE(surface.registered_in && surface.registered_in == current());
  surface.registered_in = 0;
  return 0;
}

#if JETPACK > 5
int NvBufSurfaceGetDeviceInfo(uint32_t *info) {
  info[0] = HAS_NVGPU ? 1 : 2;
  info[1] = 1;
  return 0;
}
#endif

int NvBufSurfaceCreate(Batch **made, uint32_t count, Request *request) {
  ENTER(-1);
  REQUIRE(count > 0 && request->width && request->height && is_zero(request->reserved));
  const uint32_t memory = request->memory != Default ? request->memory : HAS_NVGPU ? Array : Device;
  REQUIRE(request->layout == 0 || memory == Array);
  *made = new Batch{0, count, 0, false, request->memory, new Params[count]};
  for (uint32_t index = 0; index < count; index++) {
    Params &params = (*made)->list[index] = lay_out(*request);
    // As file descriptors are, the lowest free number is used again.
    for (params.descriptor = 3; surfaces.count(params.descriptor);) params.descriptor++;
    Surface &surface = surfaces[params.descriptor] = {params, memory, std::vector<uint8_t>(params.bytes, 0xa5)};
    const bool is_for_host = memory == Pinned || (memory == Unified && !HAS_NVGPU);
    params.data = memory == Array ? 0xdead : uint64_t(surface.bytes.data()) | (is_for_host ? 0 : DEVICE_BIT);
  }
  return 0;
}

int NvBufSurfaceDestroy(Batch *batch) {
  ENTER(-1);
  for (uint32_t index = 0; index < batch->size; index++) {
    const Surface &surface = surface_of(batch->list[index].descriptor);
    REQUIRE(!surface.has_image && surface.transforms == 0);
    surfaces.erase(batch->list[index].descriptor);
  }
  delete[] batch->list;
  delete batch;
  return 0;
}

int NvBufSurfaceMapEglImage(Batch *batch, int index) {
  ENTER(-1);
  Surface &surface = surface_of(batch->list->descriptor);
  REQUIRE(index == -1 && batch->size == 1 && surface.memory == Array && !surface.has_image);
  surface.has_image = true;
  batch->list->egl_image = reinterpret_cast<void *>(batch->list->descriptor);
  return 0;
}

int NvBufSurfaceUnMapEglImage(Batch *batch, int) {
  ENTER(-1);
  Surface &surface = surface_of(batch->list->descriptor);
  REQUIRE(surface.has_image && !surface.registered_in);
  surface.has_image = false;
  return 0;
}

int NvBufSurfTransformSetSessionParams(Session *given) {
  ENTER(-3);
  REQUIRE(current() == PRIMARY && given->compute <= Vic && is_zero(given->reserved));
  REQUIRE(long(given->stream) == PRIMARY);
  session = *given;
  has_session = true;
  return 0;
}

int NvBufSurfTransformAsync(Batch *from, Batch *to, Transform *how, Fence **fence) {
  ENTER(-2);
  REQUIRE(has_session && current() == PRIMARY && fence && is_zero(from->reserved));
  // Another element on this thread may set a session of its own before the next transform.
  has_session = false;
  REQUIRE(from->filled == 1 && from->size == 1 && to->filled == 1);
  REQUIRE((how->flags & ~4u) == 0 && how->flip == 0 && how->filter == 0 && is_zero(how->reserved));
  Surface &source = surface_of(from->list->descriptor), &target = surface_of(to->list->descriptor);
  REQUIRE(from->memory == Default || from->memory == source.memory);
  REQUIRE(source.shape.width == target.shape.width && source.shape.height == target.shape.height);
  REQUIRE(source.shape.format == target.shape.format && target.transforms == 0);
  const bool is_on_vic = session.compute != Gpu;
  calls[is_on_vic ? "VIC" : "GPU"]++;
  if (is_on_vic) {
    REQUIRE(suits_vic(source.shape));
    if (failing == "VIC" || target.memory != Array) return -1;
  }
  source.transforms++;
  target.transforms++;
  fences.insert(*fence = new Fence{from->list->descriptor, to->list->descriptor});
  return 0;
}

int NvBufSurfTransformSyncObjWait(Fence *fence, uint32_t milliseconds) {
  std::lock_guard<std::recursive_mutex> held(turn);
  REQUIRE(fences.count(fence) && !fence->is_waited && milliseconds > 0 && milliseconds < 60000);
  Surface &from = surface_of(fence->from), &to = surface_of(fence->to);
  from.transforms--;
  to.transforms--;
  if (failing == __func__) return fences.erase(fence), -2;
  for_each_byte(from.shape, [&](auto... place) { to.at(place...) = from.at(place...); });
  fence->is_waited = true;
  return 0;
}

int NvBufSurfTransformSyncObjDestroy(Fence **fence) {
  std::lock_guard<std::recursive_mutex> held(turn);
  REQUIRE(fences.erase(*fence) && (*fence)->is_waited);
  delete *fence;
  return failing == __func__ ? -3 : 0;
}

// Writes one surface of a batch from rows without padding.
void StandInWrite(Batch *batch, uint32_t index, const uint8_t *pixels) {
  std::lock_guard<std::recursive_mutex> held(turn);
  Surface &surface = surface_of(batch->list[index].descriptor);
  for_each_byte(surface.shape, [&](auto... place) { surface.at(place...) = *pixels++; });
  batch->filled = index + 1;
}

// Makes every call of this function fail, or with "VIC" every transform there.
void StandInFail(const char *name) {
  std::lock_guard<std::recursive_mutex> held(turn);
  failing = name;
}

// The calls of a function, or with "VIC" or "GPU" the transforms there.
int StandInCalls(const char *name) {
  std::lock_guard<std::recursive_mutex> held(turn);
  return calls[name];
}

int StandInLeaks() {
  std::lock_guard<std::recursive_mutex> held(turn);
  return surfaces.size() + fences.size();
}
}
