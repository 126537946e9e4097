"""How each language's exercises are tested."""

from dataclasses import dataclass, field

from harness.tasks.conversion import paths


@dataclass(frozen=True)
class Language:
    name: str  # of its folder in the benchmark, and of its image's
    command: str  # TESTS stands for the exercise's own, so that a test which the agent leaves is not run.
    success: str  # in the output of a run that has reached its end
    skips: tuple[str, str] | None = None  # what switches a test off for students, and what to put instead
    hooks: list[str] = field(default_factory=list)  # with which the runner could be told to pass
    built: list[str] = field(default_factory=list)


JUNIT = "org.junit.platform.console.ConsoleLauncher execute --disable-banner --disable-ansi-colors"
TESTS = "{tests}"
# cargo runs several programs, and goes on to the next after one that exits early with code 0.
_UNFINISHED = r"^ +Running (?:(?!^test result: ).)*(?:^ +(?:Running|Doc-tests) |\Z)"
# By the suffix of their tests.
LANGUAGES = {
    ".py": Language(
        "python",
        f"pytest -p no:cacheprovider {TESTS}",
        r"^=+ \d+ passed\b(?!.*(skipped|xfailed))",
        hooks=[*paths.PYTEST_HOOKS, *paths.PYTHON_PROJECT],
    ),
    # Given a package, `go test` hides the line that tells a pass from an early exit.
    ".go": Language("go", "go test", r"PASS\nok\s", hooks=["**/*_test.go"]),
    ".rs": Language(
        "rust",
        "cargo test --offline -- --include-ignored",
        rf"(?s)\A(?!.*{_UNFINISHED}).*^test result: ok\. [1-9]",
        hooks=["**/build.rs", "**/.cargo", "**/tests"],
        built=["target", "Cargo.lock"],
    ),
    ".js": Language(
        "javascript",
        f"jest --runInBand --runTestsByPath {TESTS}",
        r"^Tests:.* \d+ passed",
        skips=(r"\bx(test|it)\(", r"\1("),
        hooks=[*paths.JAVASCRIPT_HOOKS, "**/.babelrc*"],
        built=["node_modules"],
    ),
    ".cpp": Language(
        "cpp",
        "cmake -DEXERCISM_RUN_ALL_TESTS=1 -B build . > /dev/null && make -s -C build",  # It runs them too.
        r"^All tests passed",
        built=["build"],
    ),
    ".java": Language(
        "java",
        "javac -encoding UTF-8 -cp '/opt/jars/*' -d build $(find src -name '*.java') && "
        f"java -cp 'build:/opt/jars/*' {JUNIT} --details=summary --scan-classpath build",
        r"\b0 tests aborted\W+[1-9]\d* tests successful",
        skips=(r"@Disabled(\([^)]*\))?\s*\n", ""),
        hooks=["**/src/test"],
        built=["build", ".gradle"],
    ),
}
