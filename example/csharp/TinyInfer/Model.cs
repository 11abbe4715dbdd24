using System.Runtime.InteropServices;

namespace TinyInfer;

/// <summary>Dense layers that run one after another, through tinyinfer's C API.</summary>
public sealed class Model : IDisposable
{
    private const string Library = "tinyinfer";
    private nint handle = ti_model_new();

    public void AddDense(float[] weights, float[] bias, bool relu)
    {
        nuint outputs = (nuint)bias.Length;
        Check(ti_model_add_dense(handle, weights, bias, (nuint)weights.Length / outputs, outputs, relu ? 1 : 0));
    }

    public float[] Run(float[] row)
    {
        var output = new float[ti_model_outputs(handle)];
        Check(ti_model_run(handle, row, 1, (nuint)row.Length, output, 0));
        return output;
    }

    public void Dispose()
    {
        ti_model_free(handle);
        handle = 0;
    }

    private static void Check(int status)
    {
        if (status != 0)
        {
            throw new ArgumentException(Marshal.PtrToStringUTF8(ti_last_error()));
        }
    }

    [DllImport(Library)] private static extern nint ti_model_new();
    [DllImport(Library)] private static extern void ti_model_free(nint model);
    [DllImport(Library)] private static extern nuint ti_model_outputs(nint model);
    [DllImport(Library)] private static extern nint ti_last_error();
    [DllImport(Library)] private static extern int ti_model_add_dense(nint model, float[] weights, float[] bias, nuint inputs, nuint outputs, int relu);
    [DllImport(Library)] private static extern int ti_model_run(nint model, float[] input, nuint rows, nuint columns, [Out] float[] output, int onGpu);
}
