// Calls the functions of a user's library. Their names have C linkage, but they take libstdc++
// containers and may throw. Only the layouts of the structs matter, so they are declared here.

#include <cstddef>
#include <cstdlib>
#include <exception>
#include <string>
#include <string_view>
#include <vector>

namespace {

struct LayerInfo {
  int data_type;
  unsigned dims[10];
  int binding;
  const char *name;
  void *buffer;
  int is_input;
};
static_assert(sizeof(LayerInfo) == 72);

struct NetworkInfo {
  unsigned width, height, channels;
};

struct DetectionParams {
  unsigned classes;
  std::vector<float> pre_thresholds;
  std::vector<float> post_thresholds;
  std::vector<float> &thresholds = pre_thresholds;
};
static_assert(sizeof(DetectionParams) == 64);

struct MaskInfo {
  unsigned class_id;
  float left, top, width, height, confidence;
  float *mask;
  unsigned mask_width, mask_height, mask_bytes;
};
static_assert(sizeof(MaskInfo) == 48);

struct Attribute {
  unsigned index, value;
  float confidence;
  char *label;
};
static_assert(sizeof(Attribute) == 24);

using Layers = std::vector<LayerInfo>;

// Owns what the records point to, however the parser ended.
struct Masks {
  std::vector<MaskInfo> list;
  ~Masks() {
    for (MaskInfo &object : list) delete[] object.mask;
  }
};

struct Attributes {
  std::vector<Attribute> list;
  ~Attributes() {
    for (Attribute &attribute : list) std::free(attribute.label);
  }
};

}  // namespace

// Lends bytes to Rust for the length of the call.
struct Sink {
  void *state;
  void (*take)(void *state, const void *data, size_t bytes);

  template <typename Container>
  void operator()(const Container &values) const {
    take(state, values.data(), values.size() * sizeof(*values.data()));
  }
};

struct Call {
  void *function;
  const LayerInfo *layers;
  size_t layer_count;
  NetworkInfo network;
  Sink exception;
};

struct Thresholds {
  const float *pre, *post;
  unsigned classes;
};

namespace {

// Runs the function with the two arguments that all kinds begin with.
template <typename... Rest>
bool invoke(const Call &call, Rest... rest) {
  using Function = bool (*)(const Layers &, const NetworkInfo &, Rest...);
  const Layers layers(call.layers, call.layers + call.layer_count);
  return reinterpret_cast<Function>(call.function)(layers, call.network, rest...);
}

template <typename Work>
bool guarded(const Call &call, Work work) noexcept {
  try {
    return work();
  } catch (const std::exception &exception) {
    call.exception(std::string_view(exception.what()));
  } catch (...) {
    call.exception(std::string_view("an exception of an unknown type"));
  }
  return false;
}

template <typename Record>
bool detect(const Call &call, const Thresholds &from, std::vector<Record> &records) {
  const DetectionParams params{
      from.classes, {from.pre, from.pre + from.classes}, {from.post, from.post + from.classes}};
  return invoke<const DetectionParams &, std::vector<Record> &>(call, params, records);
}

}  // namespace

extern "C" {

// An object is 24 bytes, or 28 from DeepStream 9 on. An empty vector is the same for any element
// type, and counting it in bytes lets the caller notice a library built for the other size.
bool rsinfer_parse_objects(const Call *call, const Thresholds *thresholds, Sink objects) noexcept {
  return guarded(*call, [&] {
    std::vector<std::byte> records;
    if (!detect(*call, *thresholds, records)) return false;
    objects(records);
    return true;
  });
}

bool rsinfer_parse_masks(const Call *call, const Thresholds *thresholds, Sink objects) noexcept {
  return guarded(*call, [&] {
    Masks masks;
    if (!detect(*call, *thresholds, masks.list)) return false;
    objects(masks.list);
    return true;
  });
}

bool rsinfer_parse_attributes(const Call *call, float threshold, Sink attributes,
                              Sink description) noexcept {
  return guarded(*call, [&] {
    Attributes found;
    std::string text;
    if (!invoke<float, std::vector<Attribute> &, std::string &>(*call, threshold, found.list, text))
      return false;
    attributes(found.list);
    description(text);
    return true;
  });
}

bool rsinfer_parse_class_map(const Call *call, float threshold, unsigned classes, int *map,
                             float **probabilities) noexcept {
  return guarded(*call, [&] {
    return invoke<float, unsigned, int *, float *&>(*call, threshold, classes, map, *probabilities);
  });
}

bool rsinfer_initialise_inputs(const Call *call, unsigned max_batch) noexcept {
  return guarded(*call, [&] { return invoke<unsigned>(*call, max_batch); });
}

}  // extern "C"
