// Engine creators and a TensorRT plugin, as a user's custom library would have them.

#include <NvInfer.h>
#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <memory>
#include <stdexcept>

static_assert(NV_TENSORRT_MAJOR == WANTED_MAJOR, "these are the headers of another TensorRT");

using namespace nvinfer1;

namespace {

// The start of NvDsInferContextInitParams, as far as these creators read it.
struct InitParams {
    unsigned uniqueId;
    int networkMode;
    char paths[6][4096];
    unsigned inputDims[3];
    int uffOrder;
    char uffBlob[1024];
    int inputOrder;
    char tltKey[1024];
    char enginePath[4096];
    unsigned maxBatchSize;
};

template <typename... Arguments>
int driver(char const* name, Arguments... arguments) {
    static void* library = dlopen("libcuda.so.1", RTLD_LAZY);
    return reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name))(arguments...);
}

// Writes to address 16 when the first input value is above 200.
char const kFault[] = R"(.version 7.0
.target sm_70
.address_size 64
.visible .entry fault(.param .u64 input) {
    .reg .pred bright; .reg .f32 value; .reg .u64 address;
    ld.param.u64 address, [input];
    ld.global.f32 value, [address];
    setp.gt.f32 bright, value, 200.0;
    mov.u64 address, 16;
    @bright st.global.f32 [address], value;
    ret;
})";

enum class Habit : int32_t { Sound, Faults, Waits, WaitsForDevice, Allocates, SharesScratch };

// Ends the process at any failure, as the checks in many plugins do.
void orAbort(int status) {
    if (status != 0) std::abort();
}

struct SilentLogger final : ILogger {
    void log(Severity, char const*) noexcept override {}
} silentLogger;

#if HAS_PLUGINS
// Copies its input, and then shows its habit.
struct Copy final : IPluginV2DynamicExt {
    Habit habit;
    void* kernel = nullptr;

    explicit Copy(Habit habit) : habit(habit) {
        void* module = nullptr;
        if (habit == Habit::Faults && driver("cuModuleLoadData", &module, kFault) == 0) {
            driver("cuModuleGetFunction", &kernel, module, "fault");
        }
    }
    int32_t enqueue(PluginTensorDesc const* in, PluginTensorDesc const*, void const* const* inputs, void* const* outputs,
                    void*, cudaStream_t stream) noexcept override {
        size_t bytes = sizeof(float);
        for (int i = 0; i < in->dims.nbDims; ++i) bytes *= in->dims.d[i];
        if (habit == Habit::SharesScratch) return copyThroughScratch(outputs[0], inputs[0], bytes, stream);
        int status = driver("cuMemcpyDtoDAsync_v2", outputs[0], inputs[0], bytes, stream);
        void const* arguments[] = {&inputs[0]};
        if (habit == Habit::Faults) status |= driver("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, stream, +arguments, nullptr);
        if (habit == Habit::Waits) status |= driver("cuStreamSynchronize", stream);
        if (habit == Habit::WaitsForDevice) orAbort(driver("cuCtxSynchronize"));
        if (habit == Habit::Allocates) {
            void* memory = nullptr;
            orAbort(driver("cuMemAlloc_v2", &memory, bytes));
            orAbort(driver("cuMemFree_v2", memory));
        }
        return status;
    }
    // Every clone has the same scratch memory, and needs it for long enough to meet another.
    static int copyThroughScratch(void* to, void const* from, size_t bytes, cudaStream_t stream) {
        static void* scratch = nullptr;
        if (!scratch) orAbort(driver("cuMemAlloc_v2", &scratch, size_t{1} << 30));
        int status = driver("cuMemcpyDtoDAsync_v2", scratch, from, bytes, stream);
        status |= driver("cuMemsetD8Async", static_cast<char*>(scratch) + bytes, 0, (size_t{1} << 30) - bytes, stream);
        return status | driver("cuMemcpyDtoDAsync_v2", to, scratch, bytes, stream);
    }
    IPluginV2DynamicExt* clone() const noexcept override { return new Copy(*this); }
    DimsExprs getOutputDimensions(int32_t, DimsExprs const* inputs, int32_t, IExprBuilder&) noexcept override { return inputs[0]; }
    bool supportsFormatCombination(int32_t at, PluginTensorDesc const* all, int32_t, int32_t) noexcept override {
        return all[at].type == DataType::kFLOAT && all[at].format == TensorFormat::kLINEAR;
    }
    void configurePlugin(DynamicPluginTensorDesc const*, int32_t, DynamicPluginTensorDesc const*, int32_t) noexcept override {}
    size_t getWorkspaceSize(PluginTensorDesc const*, int32_t, PluginTensorDesc const*, int32_t) const noexcept override { return 0; }
    DataType getOutputDataType(int32_t, DataType const*, int32_t) const noexcept override { return DataType::kFLOAT; }
    char const* getPluginType() const noexcept override { return "TestCopy"; }
    char const* getPluginVersion() const noexcept override { return "1"; }
    int32_t getNbOutputs() const noexcept override { return 1; }
    int32_t initialize() noexcept override { return 0; }
    void terminate() noexcept override {}
    size_t getSerializationSize() const noexcept override { return sizeof habit; }
    void serialize(void* buffer) const noexcept override { std::memcpy(buffer, &habit, sizeof habit); }
    void destroy() noexcept override { delete this; }
    void setPluginNamespace(char const*) noexcept override {}
    char const* getPluginNamespace() const noexcept override { return ""; }
};

struct CopyCreator final : IPluginCreator {
    PluginFieldCollection fields{};
    char const* getPluginName() const noexcept override { return "TestCopy"; }
    char const* getPluginVersion() const noexcept override { return "1"; }
    PluginFieldCollection const* getFieldNames() noexcept override { return &fields; }
    IPluginV2* createPlugin(char const*, PluginFieldCollection const*) noexcept override { return new Copy(Habit::Sound); }
    IPluginV2* deserializePlugin(char const*, void const* data, size_t) noexcept override {
        Habit habit;
        std::memcpy(&habit, data, sizeof habit);
        return new Copy(habit);
    }
    void setPluginNamespace(char const*) noexcept override {}
    char const* getPluginNamespace() const noexcept override { return ""; }
};

REGISTER_TENSORRT_PLUGIN(CopyCreator);
#endif

// A network from "picture" to "echo" that returns its input.
struct Echo {
    DataType type = DataType::kFLOAT;
    Dims shape = Dims4{-1, 3, 8, 8};
    Dims profile[3] = {Dims4{1, 3, 8, 8}, Dims4{4, 3, 8, 8}, Dims4{4, 3, 8, 8}};
    TensorFormat inputFormat = TensorFormat::kLINEAR;
    TensorFormat outputFormat = TensorFormat::kLINEAR;
#if HAS_PLUGINS
    IPluginV2* plugin = nullptr;
#endif

    void describe(INetworkDefinition& network) const {
        ITensor* input = network.addInput("picture", type, shape);
        input->setAllowedFormats(1U << int(inputFormat));
        auto const keep = type == DataType::kBOOL ? ElementWiseOperation::kOR : ElementWiseOperation::kMAX;
        ILayer* layer = network.addElementWise(*input, *input, keep);
#if HAS_PLUGINS
        if (plugin) {
            ITensor* middle = layer->getOutput(0);
            layer = network.addPluginV2(&middle, 1, *plugin);
        }
#endif
        layer->getOutput(0)->setName("echo");
        network.markOutput(*layer->getOutput(0));
#if HAS_PLUGINS
        layer->getOutput(0)->setType(type);
#endif
        layer->getOutput(0)->setAllowedFormats(1U << int(outputFormat));
    }

    bool build(IBuilder* builder, IBuilderConfig* config, ICudaEngine*& engine) const {
        bool const hasBatch = shape.nbDims == 4;
        uint32_t const flags = HAS_PLUGINS && NV_TENSORRT_MAJOR < 10 && hasBatch ? 1 : 0;
        std::unique_ptr<INetworkDefinition> network{builder->createNetworkV2(flags)};
        describe(*network);
        if (hasBatch) {
            IOptimizationProfile* shapes = builder->createOptimizationProfile();
            shapes->setDimensions("picture", OptProfileSelector::kMIN, profile[0]);
            shapes->setDimensions("picture", OptProfileSelector::kOPT, profile[1]);
            shapes->setDimensions("picture", OptProfileSelector::kMAX, profile[2]);
            config->addOptimizationProfile(shapes);
        }
        std::unique_ptr<IHostMemory> plan{builder->buildSerializedNetwork(*network, *config)};
        if (!plan) return false;
        engine = createInferRuntime(*builder->getLogger())->deserializeCudaEngine(plan->data(), plan->size());
        return engine != nullptr;
    }
};

struct ModelParser {
    virtual ~ModelParser() = default;
    virtual int parseModel(INetworkDefinition& network) {
        Echo{}.describe(network);
        return 0;
    }
    virtual bool hasFullDimsSupported() const { return true; }
    virtual char const* getModelName() const { return "parsed"; }
};

}  // namespace

#define CREATOR(name)                                                                                   \
    static void name##Changes(Echo& echo, IBuilder* builder, InitParams const* parameters);             \
    extern "C" bool name(IBuilder* builder, IBuilderConfig* config, InitParams const* parameters, DataType, \
                         ICudaEngine*& engine) {                                                        \
        Echo echo;                                                                                      \
        name##Changes(echo, builder, parameters);                                                       \
        return echo.build(builder, config, engine);                                                     \
    }                                                                                                   \
    static void name##Changes([[maybe_unused]] Echo& echo, [[maybe_unused]] IBuilder* builder,          \
                              [[maybe_unused]] InitParams const* parameters)

CREATOR(BatchFromConfig) {
    echo.profile[1].d[0] = echo.profile[2].d[0] = parameters->maxBatchSize;
}

// As trtexec builds with --minShapes, --optShapes, --maxShapes and --inputIOFormats=fp16:chw.
CREATOR(WideProfile) {
    echo.type = DataType::kHALF;
    echo.shape = Dims4{-1, 3, -1, -1};
    echo.profile[0] = Dims4{2, 3, 4, 4};
    echo.profile[1] = Dims4{4, 3, 8, 8};
    echo.profile[2] = Dims4{8, 3, 32, 32};
}

CREATOR(PackedInput) {
    echo.type = DataType::kHALF;
    echo.inputFormat = TensorFormat::kHWC8;
}

CREATOR(PackedOutput) {
    echo.type = DataType::kHALF;
    echo.outputFormat = TensorFormat::kHWC8;
}

CREATOR(BooleanInput) {
    echo.type = DataType::kBOOL;
}

CREATOR(Throws) {
    throw std::runtime_error("the creator's own words");
}

#if HAS_PLUGINS
CREATOR(SoundPlugin) {
    echo.plugin = new Copy(Habit::Sound);
}

CREATOR(FaultyPlugin) {
    echo.plugin = new Copy(Habit::Faults);
}

CREATOR(WaitingPlugin) {
    echo.plugin = new Copy(Habit::Waits);
}

CREATOR(DeviceWaitingPlugin) {
    echo.plugin = new Copy(Habit::WaitsForDevice);
}

CREATOR(AllocatingPlugin) {
    echo.plugin = new Copy(Habit::Allocates);
}

CREATOR(ScratchPlugin) {
    echo.plugin = new Copy(Habit::SharesScratch);
}
#endif

#if HAS_PLUGINS && NV_TENSORRT_MAJOR == 8
static IPluginV2* standardPlugin(char const* name, PluginField const& field) {
    PluginFieldCollection const fields{1, &field};
    return getPluginRegistry()->getPluginCreator(name, "1")->createPlugin("standard", &fields);
}

// It leaves values from 10 on as they are.
CREATOR(StandardGelu) {
    int32_t const fp32 = 0;
    echo.plugin = standardPlugin("CustomGeluPluginDynamic", {"type_id", &fp32, PluginFieldType::kINT32, 1});
}

CREATOR(StandardResize) {
    float const scale = 1;
    echo.shape = echo.profile[1] = echo.profile[2] = echo.profile[0];
    echo.plugin = standardPlugin("ResizeNearest_TRT", {"scale", &scale, PluginFieldType::kFLOAT32, 1});
}

CREATOR(ImplicitBatch) {
    echo.shape = Dims3{3, 8, 8};
    builder->setMaxBatchSize(4);
}
#endif

extern "C" ModelParser* NvDsInferCreateModelParser(InitParams const*) {
    return new ModelParser;
}

// What an application does that uses TensorRT by itself.
extern "C" bool TakeTheLogger() {
    return createInferRuntime(silentLogger) != nullptr;
}

extern "C" bool BuildOwnEngine() {
    std::unique_ptr<IBuilder> builder{createInferBuilder(silentLogger)};
    std::unique_ptr<IBuilderConfig> config{builder->createBuilderConfig()};
#ifdef TRT_MAJOR_RTX
    config->setNbComputeCapabilities(1);
    config->setComputeCapability(ComputeCapability::kCURRENT, 0);
#elif NV_TENSORRT_MAJOR == 8
    config->setTacticSources(0);
#endif
    ICudaEngine* engine = nullptr;
    bool const isBuilt = Echo{}.build(builder.get(), config.get(), engine);
    delete engine;
    return isBuilt;
}
