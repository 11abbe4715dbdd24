/* tinyinfer's C API. A function that can fail returns 0, or else -1 and sets ti_last_error(). */
#ifndef TINYINFER_H
#define TINYINFER_H

#include <stddef.h>

#if !defined(_WIN32)
#define TI_API __attribute__((visibility("default")))
#elif defined(tinyinfer_EXPORTS)
#define TI_API __declspec(dllexport)
#else
#define TI_API __declspec(dllimport)
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ti_model ti_model;

TI_API ti_model *ti_model_new(void);
TI_API void ti_model_free(ti_model *model);
/* `weights` has `outputs` rows of `inputs` values. */
TI_API int ti_model_add_dense(ti_model *model, const float *weights, const float *bias, size_t inputs,
                              size_t outputs, int relu);
TI_API size_t ti_model_outputs(const ti_model *model);
/* `output` has room for `rows` times ti_model_outputs() values. */
TI_API int ti_model_run(const ti_model *model, const float *input, size_t rows, size_t columns, float *output,
                        int on_gpu);
TI_API const char *ti_last_error(void);

TI_API int ti_has_cuda(void);
/* The loaded TensorRT's version as major * 100 + minor, or 0 in a build without it. */
TI_API int ti_tensorrt_version(void);

#ifdef __cplusplus
}
#endif

#endif
