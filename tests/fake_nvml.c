/* Enough of NVIDIA's management library for discovery: eight cards of 80 GiB. Card n has n GiB in use, and card 6 is lost. */
#include <stdio.h>
#include <string.h>

enum { CARDS = 8, LOST = 6, SLICE = 100, NOT_FOUND = 6, GPU_IS_LOST = 15 };
typedef struct { unsigned long long total, free, used; } Memory;

int nvmlInitWithFlags(unsigned flags) { return 0; }
int nvmlShutdown(void) { return 0; }
const char *nvmlErrorString(int code) { return "error"; }
int nvmlDeviceGetCount_v2(unsigned *count) { return *count = CARDS, 0; }

/* A handle is the card's number plus one. */
int nvmlDeviceGetHandleByIndex_v2(unsigned index, long *handle) {
  return *handle = index + 1, index == LOST ? GPU_IS_LOST : 0;
}
int nvmlDeviceGetHandleByUUID(const char *uuid, long *handle) {
  return *handle = SLICE, strcmp(uuid, "MIG-1") ? NOT_FOUND : 0;
}
int nvmlDeviceGetName(long handle, char *name, unsigned size) { return snprintf(name, size, "NVIDIA H100"), 0; }
int nvmlDeviceGetUUID(long handle, char *uuid, unsigned size) {
  return snprintf(uuid, size, handle == SLICE ? "MIG-1" : "GPU-%ldabc", handle - 1), 0;
}
int nvmlDeviceGetMemoryInfo(long handle, Memory *memory) {
  memory->total = (handle == SLICE ? 10ULL : 80ULL) << 30;
  memory->used = handle == SLICE ? 0 : (handle - 1) << 30;
  return memory->free = memory->total - memory->used, 0;
}
