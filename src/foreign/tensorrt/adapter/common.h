// What both halves of the adapter share. The structs mirror those of ../sys.rs.
#pragma once

#include <NvInfer.h>
#include <NvOnnxParser.h>

#include <atomic>
#include <cstdint>
#include <exception>
#include <memory>
#include <string_view>
#include <string>
#include <vector>

// Precision flags, calibration and per-layer types exist only where networks are weakly typed.
#define WEAKLY_TYPED (!IS_RTX && NV_TENSORRT_MAJOR < 11)
#define IS_8 (!IS_RTX && NV_TENSORRT_MAJOR == 8)
#define BEFORE_10 (!IS_RTX && NV_TENSORRT_MAJOR < 10)

extern "C" void rsinfer_tensorrt_log(int32_t severity, char const* message);

namespace {

using namespace nvinfer1;

struct Shape {
    int64_t rank;
    int64_t d[8];
};

struct Bytes {
    void const* data;
    size_t size;
};

// Receives bytes that TensorRT owns.
struct Sink {
    void (*write)(void* target, Bytes bytes);
    void* target;
};

// One of TensorRT's exported factories, and the version to ask it for.
struct Factory {
    void* function;
    int32_t version;
};

struct Logger final : ILogger {
    void log(Severity severity, AsciiChar const* message) noexcept override {
        rsinfer_tensorrt_log(static_cast<int32_t>(severity), message);
    }
};

// TensorRT keeps the logger in a global and uses it in its own static destructors.
ILogger* logger() {
    static auto* instance = new Logger;
    return instance;
}

// TensorRT keeps the first logger of the process, which may be somebody else's. Errors reach an
// object's recorder in any case. This one passes them on, and keeps nothing.
struct ErrorRecorder final : IErrorRecorder {
    bool reportError(ErrorCode, ErrorDesc description) noexcept override {
        logger()->log(ILogger::Severity::kERROR, description);
        return false;
    }
    int32_t getNbErrors() const noexcept override { return 0; }
    ErrorCode getErrorCode(int32_t) const noexcept override { return ErrorCode::kUNSPECIFIED_ERROR; }
    ErrorDesc getErrorDesc(int32_t) const noexcept override { return ""; }
    bool hasOverflowed() const noexcept override { return false; }
    void clear() noexcept override {}
    RefCount incRefCount() noexcept override { return 1; }
    RefCount decRefCount() noexcept override { return 1; }
};

// A builder or a runtime. What it makes inherits its recorder.
template <typename T>
T* create(Factory factory) {
    static auto* recorder = new ErrorRecorder;
    auto* made = static_cast<T*>(reinterpret_cast<void* (*)(void*, int32_t)>(factory.function)(logger(), factory.version));
    if (made) made->setErrorRecorder(recorder);
    return made;
}

// Runs `work`; an exception becomes a logged error and a zero result.
template <typename Work>
auto guarded(Work work) noexcept -> decltype(work()) {
    try {
        return work();
    } catch (std::exception const& error) {
        logger()->log(ILogger::Severity::kERROR, error.what());
    } catch (...) {
        logger()->log(ILogger::Severity::kERROR, "an unknown C++ exception");
    }
    return decltype(work())();
}

Shape toShape(Dims const& dims) {
    Shape shape{dims.nbDims, {}};
    for (int32_t i = 0; i < dims.nbDims; ++i) shape.d[i] = dims.d[i];
    return shape;
}

Dims toDims(Shape const& shape) {
    Dims dims{};
    dims.nbDims = static_cast<int32_t>(shape.rank);
    for (int32_t i = 0; i < dims.nbDims; ++i) dims.d[i] = shape.d[i];
    return dims;
}

bool emit(IHostMemory* memory, Sink sink) {
    std::unique_ptr<IHostMemory> owner{memory};
    if (memory) sink.write(sink.target, {memory->data(), memory->size()});
    return memory != nullptr;
}

}  // namespace
