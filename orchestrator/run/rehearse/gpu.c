// Stands in for NVIDIA's driver in a rehearsal. It is compiled once as libnvidia-ml.so.1, and once as libcuda.so.1.
// As NVML it tells of H100s. As CUDA it only lets a library that is linked to it be loaded.
#include <stdio.h>

#define SUCCESS 0
#define MEMORY (80ULL << 30)

int nvmlInit(void) { return SUCCESS; }
int nvmlInit_v2(void) { return SUCCESS; }
int nvmlInitWithFlags(unsigned flags) { return SUCCESS; }
int nvmlShutdown(void) { return SUCCESS; }

int nvmlDeviceGetCount_v2(unsigned *count) {
    *count = GPUS;
    return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, size_t *handle) {
    *handle = index + 1;
    return SUCCESS;
}

int nvmlDeviceGetName(size_t handle, char *name, unsigned length) {
    snprintf(name, length, "NVIDIA H100 80GB HBM3");
    return SUCCESS;
}

int nvmlDeviceGetUUID(size_t handle, char *uuid, unsigned length) {
    snprintf(uuid, length, "GPU-stand-in-%zu", handle);
    return SUCCESS;
}

int nvmlDeviceGetCudaComputeCapability(size_t handle, int *major, int *minor) {
    *major = 9;
    *minor = 0;
    return SUCCESS;
}

// `memory` is the total, the free and the used bytes.
int nvmlDeviceGetMemoryInfo(size_t handle, unsigned long long *memory) {
    memory[0] = MEMORY;
    memory[1] = MEMORY;
    memory[2] = 0;
    return SUCCESS;
}
