// A C surface over TensorRT's virtual calls. build.rs compiles it once for each header set.

#include "builder.h"
#include "runtime.h"

#define ENTRY(function) reinterpret_cast<void*>(function)

// In the order of `Api` in ../sys.rs.
extern "C" void* const ADAPTER[];
void* const ADAPTER[] = {
    ENTRY(logger),       ENTRY(load),         ENTRY(freeEngine),      ENTRY(saveKernels),
    ENTRY(portCount),    ENTRY(describePort), ENTRY(activationBytes), ENTRY(newContext),
    ENTRY(freeContext),  ENTRY(setShape),     ENTRY(getShape),        ENTRY(bind),
    ENTRY(enqueue),      ENTRY(newBuilder),   ENTRY(freeBuilder),     ENTRY(setPrecision),
    ENTRY(useDla),       ENTRY(newNetwork),   ENTRY(parseOnnx),       ENTRY(parseCustom),
    ENTRY(networkInput), ENTRY(setProfile),   ENTRY(setOutputFormat), ENTRY(setLayer),
    ENTRY(build),        ENTRY(buildCustom),  ENTRY(saveTimings),     ENTRY(pluginCreator),
    ENTRY(setInputDimensions), ENTRY(maxOutputBytes), ENTRY(bindVarying), ENTRY(dlaCores),
    ENTRY(countLayers),
};
