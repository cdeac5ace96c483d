// Building engines.
#pragma once

#include "common.h"

namespace {

// Returns false to cancel the build.
struct Progress {
    bool (*report)(void* target, char const* phase, int32_t step, int32_t steps);
    void* target;
};

#if WEAKLY_TYPED
// Offers a calibration cache, and no data to calibrate with.
struct CacheCalibrator final : IInt8EntropyCalibrator2 {
    std::string cache;
    int32_t getBatchSize() const noexcept override { return 1; }
    bool getBatch(void*[], char const*[], int32_t) noexcept override { return false; }
    void const* readCalibrationCache(size_t& length) noexcept override {
        length = cache.size();
        return cache.data();
    }
    void writeCalibrationCache(void const*, size_t) noexcept override {}
};
#endif

#if !BEFORE_10
struct Monitor final : IProgressMonitor {
    Progress progress{};
    void phaseStart(char const* phase, char const*, int32_t steps) noexcept override {
        progress.report(progress.target, phase, -1, steps);
    }
    bool stepComplete(char const* phase, int32_t step) noexcept override {
        return progress.report(progress.target, phase, step, 0);
    }
    void phaseFinish(char const*) noexcept override {}
};
#endif

// The vtable of the class that NvDsInferCreateModelParser returns.
struct ModelParser {
    virtual ~ModelParser() = default;
    virtual int parseModel(INetworkDefinition& network) = 0;
    virtual bool hasFullDimsSupported() const = 0;
    virtual char const* getModelName() const = 0;
};

// Members are destroyed last to first, as TensorRT requires.
struct Builder {
#if WEAKLY_TYPED
    CacheCalibrator calibrator;
#endif
#if !BEFORE_10
    Monitor monitor;
#endif
    std::unique_ptr<IBuilder> builder;
    std::unique_ptr<ITimingCache> timings;
    std::unique_ptr<IBuilderConfig> config;
    std::unique_ptr<ModelParser> customParser;
    std::unique_ptr<INetworkDefinition> network;
    std::unique_ptr<nvonnxparser::IParser> onnxParser;
    IOptimizationProfile* profile = nullptr;
};

Builder* newBuilder(Factory factory, [[maybe_unused]] Bytes timings, [[maybe_unused]] Progress progress) {
    return guarded([&]() -> Builder* {
        auto self = std::make_unique<Builder>();
        self->builder.reset(create<IBuilder>(factory));
        if (!self->builder) return nullptr;
        self->config.reset(self->builder->createBuilderConfig());
        if (!self->config) return nullptr;
#if !BEFORE_10
        self->monitor.progress = progress;
        self->config->setProgressMonitor(&self->monitor);
#endif
#if IS_RTX
        if (!self->config->setNbComputeCapabilities(1) || !self->config->setComputeCapability(ComputeCapability::kCURRENT, 0)) return nullptr;
#else
        self->timings.reset(self->config->createTimingCache(timings.data, timings.size));
        if (!self->timings) self->timings.reset(self->config->createTimingCache(nullptr, 0));
        if (self->timings) self->config->setTimingCache(*self->timings, false);
#endif
#if IS_8
        // cuBLAS and cuDNN tactics cost hundreds of megabytes, and rarely win.
        self->config->setTacticSources(self->config->getTacticSources() & ~(1U << int(TacticSource::kCUBLAS) | 1U << int(TacticSource::kCUBLAS_LT) | 1U << int(TacticSource::kCUDNN)));
#endif
        return self.release();
    });
}

void freeBuilder(Builder* self) {
    guarded([&] { delete self; });
}

// Returns false where networks are strongly typed.
bool setPrecision([[maybe_unused]] Builder* self, [[maybe_unused]] bool fp16, [[maybe_unused]] bool int8, [[maybe_unused]] Bytes calibration) {
#if WEAKLY_TYPED
    return guarded([&] {
        fp16 ? self->config->setFlag(BuilderFlag::kFP16) : self->config->clearFlag(BuilderFlag::kFP16);
        if (int8) self->config->setFlag(BuilderFlag::kINT8);
        if (calibration.size > 0) {
            self->calibrator.cache.assign(static_cast<char const*>(calibration.data), calibration.size);
            self->config->setInt8Calibrator(&self->calibrator);
        }
        return true;
    });
#else
    return false;
#endif
}

// Returns the number of cores, and changes nothing unless `core` is one of them.
int32_t useDla(Builder* self, int32_t core) {
    int32_t const cores = IS_RTX ? 0 : self->builder->getNbDLACores();
    if (core >= cores) return cores;
    self->config->setDefaultDeviceType(DeviceType::kDLA);
    self->config->setDLACore(core);
    self->config->setFlag(BuilderFlag::kGPU_FALLBACK);
    return cores;
}

// Returns the number of layers. `onDla` gets how many of them the DLA can run.
int32_t countLayers(Builder* self, int32_t* onDla) {
    int32_t const count = self->network->getNbLayers();
    for (int32_t i = 0; !IS_RTX && i < count; ++i) *onDla += self->config->canRunOnDLA(self->network->getLayer(i));
    return count;
}

bool newNetwork(Builder* self, [[maybe_unused]] bool stronglyTyped) {
#if BEFORE_10
    uint32_t const flags = 1U << int(NetworkDefinitionCreationFlag::kEXPLICIT_BATCH);
#else
    uint32_t const flags = stronglyTyped ? 1U << int(NetworkDefinitionCreationFlag::kSTRONGLY_TYPED) : 0;
#endif
    self->network.reset(self->builder->createNetworkV2(flags));
    return self->network != nullptr;
}

bool parseOnnx(Builder* self, void* createParser, char const* path) {
    return guarded([&] {
        auto* create = reinterpret_cast<void* (*)(void*, void*, int)>(createParser);
        self->onnxParser.reset(static_cast<nvonnxparser::IParser*>(create(self->network.get(), logger(), NV_ONNX_PARSER_VERSION)));
        if (!self->onnxParser) return false;
        if (self->onnxParser->parseFromFile(path, static_cast<int>(ILogger::Severity::kWARNING))) return true;
        for (int i = 0; i < self->onnxParser->getNbErrors(); ++i) {
            logger()->log(ILogger::Severity::kERROR, self->onnxParser->getError(i)->desc());
        }
        return false;
    });
}

// Returns the model's name, or null.
char const* parseCustom(Builder* self, void* createParser, void const* parameters) {
    return guarded([&]() -> char const* {
        self->customParser.reset(reinterpret_cast<ModelParser* (*)(void const*)>(createParser)(parameters));
        if (!self->customParser || self->customParser->parseModel(*self->network) != 0) return nullptr;
        auto const* name = self->customParser->getModelName();
        return name ? name : "model";
    });
}

// Returns the input's name, or null past the last.
char const* networkInput(Builder* self, int32_t index, Shape* shape) {
    if (index >= self->network->getNbInputs()) return nullptr;
    *shape = toShape(self->network->getInput(index)->getDimensions());
    return self->network->getInput(index)->getName();
}

void setInputDimensions(Builder* self, int32_t index, Shape const* shape) {
    self->network->getInput(index)->setDimensions(toDims(*shape));
}

bool setProfile(Builder* self, char const* name, Shape const* least, Shape const* most) {
    if (!self->profile) self->profile = self->builder->createOptimizationProfile();
    return self->profile && self->profile->setDimensions(name, OptProfileSelector::kMIN, toDims(*least)) &&
           self->profile->setDimensions(name, OptProfileSelector::kOPT, toDims(*most)) &&
           self->profile->setDimensions(name, OptProfileSelector::kMAX, toDims(*most));
}

// The two setters return false where the network has nothing of that name.
bool setOutputFormat(Builder* self, char const* name, [[maybe_unused]] int32_t type, uint32_t format) {
    for (int32_t i = 0; i < self->network->getNbOutputs(); ++i) {
        auto* output = self->network->getOutput(i);
        if (std::string_view{output->getName()} != name) continue;
#if WEAKLY_TYPED
        if (type >= 0) output->setType(static_cast<DataType>(type));
#endif
        output->setAllowedFormats(1U << format);
        return true;
    }
    return false;
}

bool setLayer(Builder* self, char const* name, [[maybe_unused]] int32_t type, bool onDla) {
    for (int32_t i = 0; i < self->network->getNbLayers(); ++i) {
        auto* layer = self->network->getLayer(i);
        if (std::string_view{layer->getName()} != name) continue;
#if WEAKLY_TYPED
        if (type >= 0) {
            layer->setPrecision(static_cast<DataType>(type));
            self->config->setFlag(BuilderFlag::kPREFER_PRECISION_CONSTRAINTS);
        }
#endif
        if (!IS_RTX) self->config->setDeviceType(layer, onDla ? DeviceType::kDLA : DeviceType::kGPU);
        return true;
    }
    return false;
}

bool build(Builder* self, Sink plan) {
    return guarded([&] {
        if (self->profile && self->config->getNbOptimizationProfiles() == 0 && self->config->addOptimizationProfile(self->profile) < 0) return false;
        return emit(self->builder->buildSerializedNetwork(*self->network, *self->config), plan);
    });
}

bool buildCustom(Builder* self, void* function, bool takesConfig, void const* parameters, bool half, Sink plan) {
    return guarded([&] {
        using WithConfig = bool (*)(IBuilder*, IBuilderConfig*, void const*, DataType, ICudaEngine*&);
        using WithoutConfig = bool (*)(IBuilder*, void const*, DataType, ICudaEngine*&);
        auto const type = half ? DataType::kHALF : DataType::kFLOAT;
        ICudaEngine* engine = nullptr;
        bool const made = takesConfig ? reinterpret_cast<WithConfig>(function)(self->builder.get(), self->config.get(), parameters, type, engine)
                                      : reinterpret_cast<WithoutConfig>(function)(self->builder.get(), parameters, type, engine);
        if (!made || !engine) return false;
        std::unique_ptr<ICudaEngine> owner{engine};
        return emit(engine->serialize(), plan);
    });
}

bool saveTimings(Builder* self, Sink sink) {
    return self->timings && emit(self->timings->serialize(), sink);
}

}  // namespace
