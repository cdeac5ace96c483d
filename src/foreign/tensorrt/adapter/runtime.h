// Loading and running engines.
#pragma once

#include <map>

#include "common.h"

namespace {

struct Port {
    char const* name;
    char const* formatName;
    Shape shape;
    Shape profile[3];
    int32_t type;
    int32_t vectorDim;
    int32_t vectorSize;
    bool isInput;
    bool isLinear;
    bool onHost;
};

#if IS_RTX
// How one context compiles kernels, and those compiled so far.
struct Compiler {
    std::unique_ptr<IRuntimeCache> cache;
    std::unique_ptr<IRuntimeConfig> config;

    bool open(ICudaEngine& engine, Bytes kernels) {
        config.reset(engine.createRuntimeConfig());
        if (!config) return false;
        config->setExecutionContextAllocationStrategy(ExecutionContextAllocationStrategy::kUSER_MANAGED);
        // A graph captured before lazy specialisation would keep the slow fallback kernels.
        config->setDynamicShapesKernelSpecializationStrategy(DynamicShapesKernelSpecializationStrategy::kEAGER);
        cache.reset(config->createRuntimeCache());
        if (!cache) return false;
        if (kernels.size > 0 && !cache->deserialize(kernels.data, kernels.size)) cache->reset();
        return config->setRuntimeCache(*cache);
    }
};
#endif

// Members are destroyed last to first, as TensorRT requires.
struct Engine {
    std::unique_ptr<IRuntime> runtime;
    std::unique_ptr<ICudaEngine> engine;
#if IS_RTX
    Compiler compiler;
    std::atomic<bool> hasContext{false};
#endif
};

// Lends an output whose size depends on the data its memory, and notes the shape that it gets.
struct VaryingOutput : IOutputAllocator {
    void* memory = nullptr;
    uint64_t room = 0;
    Shape shape{-1, {}};

    void* lend(uint64_t size) const { return size <= room ? memory : nullptr; }
#if BEFORE_10
    void* reallocateOutput(char const*, void*, uint64_t size, uint64_t) noexcept override { return lend(size); }
#else
    void* reallocateOutputAsync(char const*, void*, uint64_t size, uint64_t, cudaStream_t) noexcept override {
        return lend(size);
    }
#endif
    void notifyShape(char const*, Dims const& dims) noexcept override { shape = toShape(dims); }
};

struct Context {
    // By the tensor's index. The context refers to them, so they outlive it.
    std::map<int32_t, VaryingOutput> varying;
#if IS_RTX
    Compiler compiler;
#endif
    std::unique_ptr<IExecutionContext> context;
    std::vector<void*> addresses;
};

Engine* load(Factory factory, Bytes plan, int32_t dlaCore, [[maybe_unused]] Bytes kernels) {
    return guarded([&]() -> Engine* {
        auto self = std::make_unique<Engine>();
        self->runtime.reset(create<IRuntime>(factory));
        if (!self->runtime) return nullptr;
        if (dlaCore >= 0 && dlaCore < self->runtime->getNbDLACores()) self->runtime->setDLACore(dlaCore);
        self->engine.reset(self->runtime->deserializeCudaEngine(plan.data, plan.size));
        if (!self->engine) return nullptr;
#if IS_RTX
        if (!self->compiler.open(*self->engine, kernels)) return nullptr;
#endif
        return self.release();
    });
}

int32_t dlaCores(Factory factory) {
    return guarded([&] {
        std::unique_ptr<IRuntime> runtime{IS_RTX ? nullptr : create<IRuntime>(factory)};
        return runtime ? runtime->getNbDLACores() : 0;
    });
}

void freeEngine(Engine* self) {
    guarded([&] { delete self; });
}

// Returns the name of a registered plugin, or null past the last. `code` gets an address in the
// library that it comes from.
char const* pluginCreator(void* getRegistry, int32_t index, void const** code) {
    auto* registry = reinterpret_cast<IPluginRegistry* (*)()>(getRegistry)();
    if (!registry) return nullptr;
    int32_t count = 0;
#if BEFORE_10
    auto const* creators = registry->getPluginCreatorList(&count);
#else
    auto const* creators = registry->getAllCreators(&count);
#endif
    if (!creators || index >= count) return nullptr;
    auto const* creator = creators[index];
    *code = *reinterpret_cast<void const* const*>(creator);  // Its vtable.
    char const* name = nullptr;
#if BEFORE_10
    name = creator->getPluginName();
#else
    std::string_view const kind = creator->getInterfaceInfo().kind;
    if (kind == "PLUGIN CREATOR_V1") name = static_cast<IPluginCreator const*>(creator)->getPluginName();
    if (kind == "PLUGIN CREATOR_V3ONE") name = static_cast<IPluginCreatorV3One const*>(creator)->getPluginName();
#endif
    return name ? name : "";
}

bool saveKernels([[maybe_unused]] Engine* self, [[maybe_unused]] Sink sink) {
#if IS_RTX
    return guarded([&] { return emit(self->compiler.cache->serialize(), sink); });
#else
    return false;
#endif
}

// The largest batch of an engine without a batch dimension, else 0.
int32_t implicitBatch([[maybe_unused]] ICudaEngine const& engine) {
#if BEFORE_10
    if (engine.hasImplicitBatchDimension()) return engine.getMaxBatchSize();
#endif
    return 0;
}

// An implicit batch is shown as a dynamic first dimension, so that callers see one kind of engine.
Shape withBatch(Dims const& dims, int64_t batch) {
    Shape shape{dims.nbDims + 1, {batch}};
    for (int32_t i = 0; i < dims.nbDims && i < 7; ++i) shape.d[i + 1] = dims.d[i];
    return shape;
}

int32_t portCount(Engine* self) {
    return self->engine->getNbIOTensors();
}

void describePort(Engine* self, int32_t index, Port* port) {
    auto const& engine = *self->engine;
    auto const* name = port->name = engine.getIOTensorName(index);
    port->type = static_cast<int32_t>(engine.getTensorDataType(name));
    port->isInput = engine.getTensorIOMode(name) == TensorIOMode::kINPUT;
    port->isLinear = engine.getTensorFormat(name) == TensorFormat::kLINEAR;
    port->formatName = engine.getTensorFormatDesc(name);
    port->vectorDim = engine.getTensorVectorizedDim(name);
    port->vectorSize = engine.getTensorComponentsPerElement(name);
    port->onHost = engine.getTensorLocation(name) == TensorLocation::kHOST;
    Dims const dims = engine.getTensorShape(name);
    if (int32_t const batch = implicitBatch(engine)) {
        port->shape = withBatch(dims, -1);
        port->profile[0] = withBatch(dims, 1);
        port->profile[1] = port->profile[2] = withBatch(dims, batch);
        if (port->vectorDim >= 0) ++port->vectorDim;
        return;
    }
    port->shape = toShape(dims);
    bool dynamic = false;
    for (int32_t i = 0; i < dims.nbDims; ++i) dynamic |= dims.d[i] < 0;
    OptProfileSelector const selectors[] = {OptProfileSelector::kMIN, OptProfileSelector::kOPT, OptProfileSelector::kMAX};
    for (int i = 0; i < 3; ++i) {
        port->profile[i] = port->isInput && dynamic ? toShape(engine.getProfileShape(name, 0, selectors[i])) : port->shape;
    }
}

size_t activationBytes(Engine* self) {
#if WEAKLY_TYPED
    return self->engine->getDeviceMemorySize();
#else
    return self->engine->getDeviceMemorySizeV2();
#endif
}

Context* newContext(Engine* self) {
    return guarded([&]() -> Context* {
        auto made = std::make_unique<Context>();
#if IS_RTX
        auto* compiler = &self->compiler;
        // Of contexts that share a cache, only the first gets kernels specialised for a shape, and
        // the others can be 25 times slower. So each further one starts from a copy.
        if (self->hasContext.exchange(true)) {
            std::unique_ptr<IHostMemory> kernels{compiler->cache->serialize()};
            compiler = &made->compiler;
            if (!kernels || !compiler->open(*self->engine, {kernels->data(), kernels->size()})) return nullptr;
        }
        made->context.reset(self->engine->createExecutionContext(compiler->config.get()));
#elif BEFORE_10
        made->context.reset(self->engine->createExecutionContextWithoutDeviceMemory());
#else
        made->context.reset(self->engine->createExecutionContext(ExecutionContextAllocationStrategy::kUSER_MANAGED));
#endif
        return made->context ? made.release() : nullptr;
    });
}

void freeContext(Context* self) {
    guarded([&] { delete self; });
}

bool setShape(Context* self, int32_t index, Shape const* shape) {
    auto const& engine = self->context->getEngine();
    return implicitBatch(engine) || self->context->setInputShape(engine.getIOTensorName(index), toDims(*shape));
}

// That of an output which varies is the one of the last run.
void getShape(Context* self, int32_t index, int32_t batch, Shape* shape) {
    if (auto const output = self->varying.find(index); output != self->varying.end()) {
        *shape = output->second.shape;
        return;
    }
    auto const& engine = self->context->getEngine();
    auto const* name = engine.getIOTensorName(index);
    *shape = implicitBatch(engine) ? withBatch(engine.getTensorShape(name), batch) : toShape(self->context->getTensorShape(name));
}

int64_t maxOutputBytes(Context* self, int32_t index) {
    return self->context->getMaxOutputSize(self->context->getEngine().getIOTensorName(index));
}

bool bindVarying(Context* self, int32_t index, void* memory, uint64_t room) {
    return guarded([&] {
        auto& output = self->varying[index];
        output.memory = memory;
        output.room = room;
        return self->context->setOutputAllocator(self->context->getEngine().getIOTensorName(index), &output);
    });
}

// `addresses` has one entry for each of the engine's tensors.
bool bind(Context* self, void* const* addresses, void* activations, [[maybe_unused]] size_t bytes) {
    return guarded([&] {
        auto const& engine = self->context->getEngine();
        self->addresses.assign(addresses, addresses + engine.getNbIOTensors());
#if WEAKLY_TYPED
        self->context->setDeviceMemory(activations);
#else
        self->context->setDeviceMemoryV2(activations, static_cast<int64_t>(bytes));
#endif
        if (implicitBatch(engine)) return true;
        for (int32_t i = 0; i < engine.getNbIOTensors(); ++i) {
            if (!self->context->setTensorAddress(engine.getIOTensorName(i), addresses[i])) return false;
        }
        return true;
    });
}

bool enqueue(Context* self, [[maybe_unused]] int32_t batch, cudaStream_t stream) {
#if BEFORE_10
    if (implicitBatch(self->context->getEngine())) return self->context->enqueue(batch, self->addresses.data(), stream, nullptr);
#endif
    for (auto& [index, output] : self->varying) output.shape.rank = -1;
    return self->context->enqueueV3(stream);
}

}  // namespace
