// X's stored values, which stay in the type that they came in.

// `type` is an index into DENSE_TYPES of gpufs/backends/columns.py, which starts with the types of
// sparse values. All threads take the same branch.
struct StoredValues {
    const uint8* bytes;
    int64 type;

    __device__ double operator[](int64 entry) const {
        if (type == 0) return reinterpret_cast<const signed char*>(bytes)[entry];
        if (type == 1) return reinterpret_cast<const int*>(bytes)[entry];
        if (type == 2) return reinterpret_cast<const float*>(bytes)[entry];
        if (type == 3) return reinterpret_cast<const double*>(bytes)[entry];
        return bytes[entry];
    }
};
