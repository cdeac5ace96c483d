// Stands in for CUDA's header: TensorRT's headers need only these two handle types from it.
#pragma once

struct CUstream_st;
struct CUevent_st;
using cudaStream_t = CUstream_st*;
using cudaEvent_t = CUevent_st*;
