// A custom library as users write them, for the tests:
//
//     g++ -std=c++17 -shared -fPIC -o libparsers.so tests/libraries/parsers.cpp
//
// Objects have DeepStream 9's layout, or with -DWITHOUT_ANGLE that of earlier releases.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

struct Layer {
  enum { Float, Half, Int8, Int32, Int64 } type;
  unsigned rank, dims[8], elements;
  int binding;
  const char *name;
  void *buffer;
  int is_input;
};

struct Network {
  unsigned width, height, channels;
};

struct Params {
  unsigned classes;
  std::vector<float> pre_thresholds, post_thresholds;
  std::vector<float> &thresholds;
};

struct Box {
  unsigned class_id;
  float left, top, width, height, confidence;
};

struct Object {
  Box box;
#ifndef WITHOUT_ANGLE
  float angle = 0;
#endif
};

struct MaskedObject {
  Box box;
  float *mask;
  unsigned mask_width, mask_height, mask_bytes;
};

struct Attribute {
  unsigned index, value;
  float confidence;
  char *label;
};

using Layers = std::vector<Layer>;

#define DETECTOR(name, Record)                                                            \
  extern "C" bool name([[maybe_unused]] const Layers &layers,                             \
                       [[maybe_unused]] const Network &network,                           \
                       [[maybe_unused]] const Params &params,                             \
                       [[maybe_unused]] std::vector<Record> &objects)

// Large enough that a leak shows in the size of the process. It is never touched.
constexpr size_t HEAVY = 64 << 20;

static const float *floats(const Layer &layer) { return static_cast<const float *>(layer.buffer); }

// Rows of corners, score and class, cut to the picture.
static std::vector<Box> rows(const Layer &layer, const Network &network, const Params &params) {
  std::vector<Box> boxes;
  for (unsigned index = 0; index < layer.dims[0]; index++) {
    const float *row = floats(layer) + layer.dims[1] * index;
    const unsigned class_id = static_cast<int>(row[5]);
    if (class_id >= params.classes || row[4] < params.thresholds.at(class_id)) continue;
    const auto x = [&](int column) { return std::clamp<float>(row[column], 0, network.width); };
    const auto y = [&](int column) { return std::clamp<float>(row[column], 0, network.height); };
    const Box box{class_id, x(0), y(1), x(2) - x(0), y(3) - y(1), row[4]};
    if (box.width >= 1 && box.height >= 1) boxes.push_back(box);
  }
  return boxes;
}

DETECTOR(ParseRows, Object) {
  for (const Box &box : rows(layers.at(0), network, params)) objects.push_back({box});
  return true;
}

// As ParseRows, but a blue picture is its end, in the way that its name says.
#define FATAL_ON_BLUE(name, action)                       \
  DETECTOR(name, Object) {                                \
    if (floats(layers.at(0))[2 * 6 + 4] > 0.5f) action;   \
    return ParseRows(layers, network, params, objects);   \
  }

FATAL_ON_BLUE(SegfaultsOnBlue, *static_cast<volatile int *>(nullptr) = 1)
FATAL_ON_BLUE(AbortsOnBlue, std::abort())
FATAL_ON_BLUE(ExitsOnBlue, std::exit(3))
FATAL_ON_BLUE(HangsOnBlue, std::this_thread::sleep_for(std::chrono::hours(1)))

DETECTOR(ParseIn100Ms, Object) {
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  return ParseRows(layers, network, params, objects);
}

// As ParseRows, with an angle that is not the model's, as stale memory would give.
DETECTOR(ParseTilted, Object) {
  ParseRows(layers, network, params, objects);
#ifndef WITHOUT_ANGLE
  for (Object &object : objects) object.angle = 0.5f;
#endif
  return true;
}

// As ParseRows, with the angle of the first row's seventh column.
DETECTOR(ParseOriented, Object) {
  ParseRows(layers, network, params, objects);
#ifndef WITHOUT_ANGLE
  for (Object &object : objects) object.angle = floats(layers[0])[6];
#endif
  return true;
}

// One good object, three that are not finite, and two of classes that do not exist.
DETECTOR(ParseWild, Object) {
  objects = {{{0, 1, 2, 3, 4, 0.9f}},        {{0, NAN, 2, 3, 4, 0.9f}},
             {{0, 1, 2, INFINITY, 4, 0.9f}}, {{0, 1, 2, 3, 4, NAN}},
             {{~0u, 1, 2, 3, 4, 0.9f}},      {{params.classes, 1, 2, 3, 4, 0.9f}}};
  return true;
}

// Throws what it was given, for a test to read.
DETECTOR(ThrowArguments, Object) {
  const Layer &layer = layers.back();
  std::string text = layer.name;
  for (double value : std::initializer_list<double>{
           double(layer.type), double(layer.rank), double(layer.dims[0]), double(layer.elements),
           double(layer.is_input), double(network.width), double(network.height),
           params.pre_thresholds.back() * 100, params.post_thresholds.back() * 100}) {
    text += " " + std::to_string(std::lround(value));
  }
  throw std::runtime_error(text);
}

// Fails if it is entered twice at once.
DETECTOR(ParseAlone, Object) {
  static std::atomic<int> callers;
  const bool alone = callers++ == 0;
  std::this_thread::sleep_for(std::chrono::milliseconds(1));
  callers--;
  return alone;
}

// As ParseRows, with a 4x2 mask whose left half is the object.
DETECTOR(ParseMasks, MaskedObject) {
  for (const Box &box : rows(layers.at(0), network, params)) {
    objects.push_back({box, new float[8]{1, 1, 0, 0, 1, 1, 0, 0}, 4, 2, 8 * sizeof(float)});
  }
  return true;
}

// As ParseRows, with a keypoint in place of the mask.
DETECTOR(ParsePoints, MaskedObject) {
  for (const Box &box : rows(layers.at(0), network, params)) {
    objects.push_back({box, new float[3]{50, 30, 0.5f}, 3, 1, 3 * sizeof(float)});
  }
  return true;
}

DETECTOR(ParseHeavyMasks, MaskedObject) {
  for (const Box &box : rows(layers.at(0), network, params)) {
    objects.push_back({box, new float[HEAVY / sizeof(float)], 1, 1, sizeof(float)});
    objects.back().mask[0] = 1;
  }
  return true;
}

DETECTOR(ThrowAfterHeavyMasks, MaskedObject) {
  ParseHeavyMasks(layers, network, params, objects);
  throw std::runtime_error("too late");
}

// The best class of output 0 twice: left for the label file to name, and with a label of its own.
extern "C" bool ParseAttributes(const Layers &layers, const Network &, float threshold,
                                std::vector<Attribute> &attributes, std::string &description) {
  const float *scores = floats(layers.at(0));
  const float *best = std::max_element(scores, scores + layers[0].elements);
  if (*best <= threshold) return true;
  const unsigned value = best - scores;
  attributes.push_back({0, value, *best, nullptr});
  attributes.push_back({1, value, *best, std::strcpy(static_cast<char *>(std::malloc(HEAVY)), "own")});
  description = "a description from the parser ";
  return true;
}

// Two attributes, of which one has a label, and no description.
extern "C" bool ParseTersely(const Layers &, const Network &, float,
                             std::vector<Attribute> &attributes, std::string &) {
  attributes = {{0, 3, 0.5f, strdup("own")}, {1, 7, 0.5f, nullptr}};
  return true;
}

// Class 1 where the first plane is above the threshold. The output has the network's size.
extern "C" bool ParseClassMap(const Layers &layers, const Network &network, float threshold,
                              unsigned, int *map, float *&probabilities) {
  probabilities = static_cast<float *>(layers.at(0).buffer);
  for (unsigned pixel = 0; pixel < network.width * network.height; pixel++) {
    map[pixel] = probabilities[pixel] > threshold;
  }
  return true;
}

// Fills each item of each extra input with the network's width and height in turn.
extern "C" bool NvDsInferInitializeInputLayers(const Layers &inputs, const Network &network,
                                               unsigned max_batch) {
  for (const Layer &input : inputs) {
    if (!input.is_input || (input.type != Layer::Float && input.type != Layer::Int64)) return false;
    for (unsigned index = 0; index < input.elements * max_batch; index++) {
      const unsigned value = index % input.elements % 2 ? network.height : network.width;
      if (input.type == Layer::Float) static_cast<float *>(input.buffer)[index] = value;
      if (input.type == Layer::Int64) static_cast<int64_t *>(input.buffer)[index] = value;
    }
  }
  return true;
}

// These read no argument, so they serve as any kind of parser.
extern "C" bool Fail() { return false; }
extern "C" bool Throw() { throw std::runtime_error("the parser gave up"); }
extern "C" bool ThrowNumber() { throw 7; }

// On a frame with objects, it takes longer than a stop waits, and then reads a static of its own.
// The slow destructor stands for the rest of a large program's exit.
DETECTOR(ParseSlowly, Object) {
  if (rows(layers.at(0), network, params).empty()) return true;
  static struct Table {
    volatile bool alive = true;
    ~Table() {
      alive = false;
      std::this_thread::sleep_for(std::chrono::seconds(3));
    }
  } table;
  std::this_thread::sleep_for(std::chrono::milliseconds(3500));
  if (!table.alive) std::abort();
  std::puts("parsed");
  return true;
}
