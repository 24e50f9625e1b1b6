// Reverses 256 numbers through LDS, with and without the barrier that this needs.
template <bool Synchronises>
__attribute__((device)) void reverse(int* values) {
    __attribute__((shared)) int staged[256];
    unsigned const thread = __builtin_amdgcn_workitem_id_x();
    staged[thread] = values[thread];
    if (Synchronises) { // what __syncthreads() does
        __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
        __builtin_amdgcn_s_barrier();
        __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
    }
    values[thread] = staged[255 - thread];
}

extern "C" __attribute__((global)) void reverse_safely(int* values) { reverse<true>(values); }
extern "C" __attribute__((global)) void reverse_racily(int* values) { reverse<false>(values); }
