using System.Reflection;
using Microsoft.VisualStudio.TestPlatform.ObjectModel;
using Microsoft.VisualStudio.TestPlatform.ObjectModel.Adapter;
using Microsoft.VisualStudio.TestPlatform.ObjectModel.Logging;

namespace TinyInfer.Tests;

/// <summary>Shows <see cref="ModelTests"/> to <c>dotnet test</c>.</summary>
[FileExtension(".dll"), DefaultExecutorUri(Address), ExtensionUri(Address)]
public sealed class Adapter : ITestDiscoverer, ITestExecutor
{
    private const string Address = "executor://tinyinfer";

    private static IEnumerable<TestCase> Cases(IEnumerable<string>? sources) =>
        from source in sources ?? []
        from method in typeof(ModelTests).GetMethods(BindingFlags.Public | BindingFlags.Static)
        select new TestCase(method.Name, new Uri(Address), source);

    public void DiscoverTests(IEnumerable<string> sources, IDiscoveryContext context, IMessageLogger logger, ITestCaseDiscoverySink sink) =>
        Cases(sources).ToList().ForEach(sink.SendTestCase);

    public void RunTests(IEnumerable<string>? sources, IRunContext? context, IFrameworkHandle? handle) =>
        RunTests(Cases(sources), context, handle);

    public void RunTests(IEnumerable<TestCase>? tests, IRunContext? context, IFrameworkHandle? handle)
    {
        foreach (var test in tests ?? [])
        {
            var result = new TestResult(test) { Outcome = TestOutcome.Failed };
            try
            {
                if (typeof(ModelTests).GetMethod(test.FullyQualifiedName)!.Invoke(null, null) is true)
                {
                    result.Outcome = TestOutcome.Passed;
                }
            }
            catch (TargetInvocationException error)
            {
                result.ErrorMessage = error.InnerException?.Message;
            }
            handle?.RecordResult(result);
        }
    }

    public void Cancel() { }
}
