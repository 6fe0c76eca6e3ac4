// For Rhino's shell. Reads {scripts, visitors}, and prints for each script what it returns for each visitor, and the
// instructions that Rhino's interpreter counted. This file itself is compiled, so none of it is counted.
var given = JSON.parse(new java.lang.String(java.lang.System["in"].readAllBytes(), "UTF-8"));
var context = Packages.org.mozilla.javascript.Context.getCurrentContext();
var counter = java.lang.Class.forName("org.mozilla.javascript.Context").getDeclaredField("instructionCount");
counter.setAccessible(true);
context.setOptimizationLevel(-1);
context.setInstructionObserverThreshold(1 << 30);

var scope = this;
print(JSON.stringify(given.scripts.map(function (script) {
  var run = context.compileFunction(scope, "function () {" + script + "\n}", "script", 1, null);
  return given.visitors.map(function (parameters) {
    scope.mbox = { param: function (name) { return name in parameters ? parameters[name] : null; } };
    counter.setInt(context, 0);
    var answer = run();
    return [String(answer), counter.getInt(context)];
  });
})));
