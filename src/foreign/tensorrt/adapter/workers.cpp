// Starts TensorRT's worker threads in the capture mode of the thread that asks for them.
// ../workers.rs says why.

#include <pthread.h>

#include <cerrno>
#include <cstdint>
#include <memory>
#include <new>

extern "C" uint32_t rsinfer_capture_mode();
extern "C" void rsinfer_set_capture_mode(uint32_t mode);

// The layout of std::thread::_State, which is private.
struct ThreadState {
    virtual ~ThreadState() = default;
    virtual void run() = 0;
};

// std::thread::_M_start_thread.
void startThread(void* thread, std::unique_ptr<ThreadState> state, void (*unused)()) asm(
    "_ZNSt6thread15_M_start_threadESt10unique_ptrINS_6_StateESt14default_deleteIS1_EEPFvvE");

namespace {

struct InheritingState final : ThreadState {
    uint32_t const mode = rsinfer_capture_mode();
    std::unique_ptr<ThreadState> work;

    void run() override {
        rsinfer_set_capture_mode(mode);
        work->run();
    }
};

struct Start {
    uint32_t mode;
    void* (*routine)(void*);
    void* argument;
};

void* runInMode(void* boxed) {
    Start const start = *std::unique_ptr<Start>{static_cast<Start*>(boxed)};
    rsinfer_set_capture_mode(start.mode);
    return start.routine(start.argument);
}

}  // namespace

extern "C" void rsinfer_start_std_thread(void* thread, std::unique_ptr<ThreadState> work, void (*unused)()) {
    auto state = std::make_unique<InheritingState>();
    state->work = std::move(work);
    startThread(thread, std::move(state), unused);
}

extern "C" int rsinfer_start_pthread(pthread_t* thread, pthread_attr_t const* attributes, void* (*routine)(void*), void* argument) {
    auto* start = new (std::nothrow) Start{rsinfer_capture_mode(), routine, argument};
    if (!start) return EAGAIN;
    int const status = pthread_create(thread, attributes, runInMode, start);
    if (status != 0) delete start;
    return status;
}
