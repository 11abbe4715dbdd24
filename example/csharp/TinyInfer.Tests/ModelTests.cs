namespace TinyInfer.Tests;

/// <summary>Each public method is a test, which passes by returning true.</summary>
public static class ModelTests
{
    public static bool Runs()
    {
        using var model = new Model();
        model.AddDense([1, -1, 2, 0], [0, 1], relu: true);
        return model.Run([3, 4]) is [0, 7];
    }

    public static bool RefusesAnInputThatDoesNotFit()
    {
        using var model = new Model();
        model.AddDense([1, 1], [0], relu: false);
        try
        {
            model.Run([1]);
            return false;
        }
        catch (ArgumentException error)
        {
            return error.Message.Contains("does not fit");
        }
    }
}
