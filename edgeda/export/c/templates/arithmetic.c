#ifdef __GNUC__
#define ALIGNED __attribute__((aligned(16)))
#define INLINE static inline __attribute__((always_inline, unused))
#else
#define ALIGNED
#define INLINE static inline
#endif

/* Each step gets all the registers. GCC 12 can also take a step for one without effect and drop its call, once
 * its loop optimiser has rewritten the arena's addresses, unless it is kept from looking inside. */
#if defined(__GNUC__) && __GNUC__ >= 8 && !defined(__clang__)
#define STEP static __attribute__((noipa)) void
#else
#define STEP static void
#endif

INLINE float square(float x) { return x * x; }
INLINE float at_least(float x, float low) { return x > low ? x : low; } /* NaN gives `low` */
INLINE float at_most(float x, float high) { return x < high ? x : high; }
INLINE int reflect(int at, int length) { return at < 0 ? -at : at < length ? at : 2 * (length - 1) - at; }

INLINE float multiply_add(float a, float b, float sum) {
#if defined(__GNUC__) && defined(__FP_FAST_FMAF)
    return __builtin_fmaf(a, b, sum);
#else
    return a * b + sum;
#endif
}

INLINE void softmax(const float *logits, float *scores, int count) {
    float highest = logits[0], total = 0.0f;
    for (int k = 1; k < count; k++) highest = at_least(logits[k], highest);
    for (int k = 0; k < count; k++) total += scores[k] = expf(logits[k] - highest);
    for (int k = 0; k < count; k++) scores[k] /= total;
}

INLINE int8_t narrow(int32_t value, int32_t zero, int32_t low, int32_t high) {
    value += zero;
    value = value < low ? low : value;
    return (int8_t)(value > high ? high : value);
}

/* Rounds halves away from zero. The constant is the largest float under a half. */
INLINE int8_t quantise(float x, float scale, int32_t zero) {
    const float level = at_most(at_least(x / scale, -512.0f), 512.0f);
    return narrow((int32_t)(level + (level < 0.0f ? -0.49999997f : 0.49999997f)), zero, -128, 127);
}

/* value * multiplier / 2^31 * 2^exponent, rounded twice, exactly as LiteRT's reference kernels do it. */
INLINE int32_t rescale(int32_t value, int32_t multiplier, int32_t exponent) {
    if (exponent >= 0) {
        const int32_t most = (1 << 30) >> (exponent < 30 ? exponent : 30);
        value = value > most ? most : value < -most ? -most : value;
        return (int32_t)(((int64_t)value * multiplier * (1 << (exponent < 30 ? exponent : 30)) + (1 << 30)) >> 31);
    }
    value = (int32_t)(((int64_t)value * multiplier + (1 << 30)) >> 31);
    return (value + (value >> 31) + (1 << (-exponent - 1))) >> -exponent;
}

/* From sums[filter][position] to `count` positions of out[position][filter].
 * `scales` has a row of biases, one of multipliers and one of exponents. */
INLINE void requantise(int8_t *out, const int32_t *sums, int positions, int count, int filters, const int32_t *scales,
                       int32_t zero, int32_t low, int32_t high, int shrinks) {
    int filter = 0;
#ifdef HELIUM
    const uint32x4_t offsets = vmulq_n_u32(vidupq_n_u32(0, 1), (uint32_t)positions);
    for (; shrinks && filter + 4 <= filters; filter += 4) {
        const int32x4_t bias = vldrwq_s32(scales + filter), multiplier = vldrwq_s32(scales + filters + filter);
        const int32x4_t exponent = vldrwq_s32(scales + 2 * filters + filter);
        for (int p = 0; p < count; p++) {
            int32x4_t x = vldrwq_gather_shifted_offset_s32(sums + filter * positions + p, offsets);
            x = vqrdmulhq_s32(vaddq_s32(x, bias), multiplier);
            if (low < zero) x = vaddq_s32(x, vshrq_n_s32(x, 31));
            x = vaddq_n_s32(vrshlq_s32(x, exponent), zero);
            vstrbq_s32(out + p * filters + filter, vminq_s32(vmaxq_s32(x, vdupq_n_s32(low)), vdupq_n_s32(high)));
        }
    }
#endif
    for (; filter < filters; filter++) {
        const int32_t bias = scales[filter], multiplier = scales[filters + filter];
        const int32_t exponent = scales[2 * filters + filter];
        const int32_t *sum = sums + filter * positions;
        int8_t *to = out + filter;
        if (shrinks && low >= zero) { /* after a ReLU, how negative values round cannot matter */
            const int64_t rounding = (1 << 30) + ((int64_t)1 << (30 - exponent));
            for (const int32_t *end = sum + count; sum != end; to += filters) {
                const int32_t upper = (int32_t)(((int64_t)(*sum++ + bias) * multiplier + rounding) >> 32);
                *to = narrow(upper >> (-exponent - 1), zero, low, high);
            }
        } else {
            for (int p = 0; p < count; p++) {
                to[p * filters] = narrow(rescale(sum[p] + bias, multiplier, exponent), zero, low, high);
            }
        }
    }
}

/* Copies a run of a patch into the columns, in the order in which this core's dot product reads them. */
INLINE void gather(int8_t *columns, const int8_t *from, int start, int length, int position, int positions, int depth) {
#if defined(HELIUM)
    int8_t *to = columns + start * positions + 16 * position;
    for (const int8_t *end = from + length; from != end; from += 16, to += 16 * positions) vstrbq_s8(to, vldrbq_s8(from));
    (void)depth;
#elif defined(DSP)
    int8_t *to = columns + 2 * start * positions + 8 * position;
    for (const int8_t *end = from + length; from != end;) {
        uint32_t even, odd;
        __asm__ volatile(".rept 4\n"
                         "ldr %1, [%2], #4\n"
                         "sxtb16 %0, %1\n"
                         "sxtb16 %1, %1, ror #8\n"
                         "strd %0, %1, [%3]\n"
                         "add %3, %3, %4\n"
                         ".endr\n"
                         : "=&r"(even), "=&r"(odd), "+&r"(from), "+&r"(to) : "r"(8 * positions) : "memory");
    }
    (void)depth;
#else
    memcpy(columns + position * depth + start, from, (size_t)length);
    (void)positions;
#endif
}
