"""Each way to install, into a folder outside the checkout whose name has a space and an accent.

These build without CUDA. With ccache, they share most of the compiling.
"""

import contextlib
import os
import re
import shlex
import shutil
import site
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
C_PAGE = (ROOT / "docs/c-api.md").read_text()
OPTIONS = ["-DSAMEBITS_CUDA=OFF", *["-DCMAKE_C_COMPILER_LAUNCHER=ccache"] * bool(shutil.which("ccache"))]
BUILDING = {
    "CMAKE_ARGS": " ".join(OPTIONS),
    "CCACHE_BASEDIR": "/",
    "CCACHE_NOHASHDIR": 1,
    "SKBUILD_BUILD_DIR": "build",
    "PYTHONPATH": None,
}
# Root may write anywhere, unless it gives that right up.
AS_A_USER = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] * (os.getuid() == 0)


@pytest.fixture(scope="module")
def sdist(launch_once):
    code = "import os, sys, scikit_build_core.build as b; os.chdir(sys.argv[1]); b.build_sdist(sys.argv[2])"
    launch_once.plain("-c", code, ROOT, launch_once.folder)
    (archive,) = launch_once.folder.glob("*.tar.gz")
    return archive


@pytest.fixture(scope="module")
def wheel(launch_once, sdist):
    launch_once.plain("-m", "pip", "wheel", "--no-build-isolation", "--no-cache-dir", sdist, env=BUILDING)
    (archive,) = launch_once.folder.glob("samebits-*-cp310-abi3-*.whl")
    return archive


@pytest.fixture
def git_url(launch, sdist):
    source = unpacked(launch, sdist)
    git = ("git", "-C", source, "-c", "user.name=A", "-c", "user.email=a@example.org")
    for words in (["init"], ["add", "."], ["commit", "-m", "Import"]):
        launch.execute(*git, *words)
    return f"git+{source.as_uri()}"


def unpacked(launch, sdist):
    launch.execute("tar", "xf", sdist)
    return (launch.folder / sdist.name.removesuffix(".tar.gz")).rename(launch.folder / "source é")


@contextlib.contextmanager
def read_only(*folders):
    subprocess.run(["chmod", "-R", "a-w", *folders], check=True)
    try:
        yield
    finally:
        subprocess.run(["chmod", "-R", "u+w", *folders], check=True)


def install(launch, source):
    """Returns the new environment, which borrows PyTorch and pytest from this one."""
    prefix = launch.folder / "mon env é"
    launch.plain("-m", "venv", prefix, env=BUILDING)
    launch.execute(prefix / "bin/python", "-m", "pip", "install", "--no-cache-dir", source, env=BUILDING)
    (packages,) = prefix.glob("lib/python*/site-packages")
    borrowed = [*site.getsitepackages(), *(entry for entry in sys.path if entry.endswith("-packages"))]
    (packages / "reused.pth").write_text("\n".join(borrowed))
    return prefix


def build_the_example(launch, prefix, pkgconfig):
    """Both ways, as the manual says."""
    for language, name in (("c", "example.c"), ("cmake", "CMakeLists.txt")):
        launch.write(re.findall(rf"```{language}\n(.*?)```", C_PAGE, re.DOTALL)[0], f"example/{name}")
    launch.execute("cmake", "-S", "example", "-B", "example/build", f"-DCMAKE_PREFIX_PATH={prefix}")
    launch.execute("cmake", "--build", "example/build")
    assert launch.execute("example/build/example").stdout == "2 5\n"
    # pkgconf escapes each byte of an accent by itself.
    asking = {"env": {"PKG_CONFIG_PATH": pkgconfig}, "errors": "surrogateescape"}
    flags = shlex.split(launch.execute("pkg-config", "--cflags", "--libs", "samebits", **asking).stdout)
    launch.execute("cc", "example/example.c", *flags, "-o", "by-hand")
    assert launch.execute("./by-hand", env={"LD_LIBRARY_PATH": pkgconfig.parent}).stdout == "2 5\n"


@pytest.mark.parametrize("source", ["wheel", "sdist", "git_url"])
def test_a_read_only_install_serves_a_read_only_folder(launch, request, source):
    prefix = install(launch, request.getfixturevalue(source))
    work = launch.folder / "mes données"
    shutil.copytree(ROOT / "examples", work)
    variables = {
        "PATH": f"{prefix}/bin:/usr/bin:/bin",
        "PYTHONPATH": None,
        "XDG_STATE_HOME": launch.folder / "state",
    }

    def execute(*words, **options):
        return launch.execute(*AS_A_USER, "env", "-C", work, *words, env=variables, **options).stdout

    with read_only(prefix, work):
        execute("touch", "file", status=1)
        assert execute("python", "-c", "import samebits; print(samebits.__file__)").startswith(str(prefix))
        training = ("--", "python", "train_digits.py")
        assert "The runs are the same" in execute("samebits", "check", "--fix", "--steps", "3", *training)
        assert "digest" in execute("samebits", "run", *training)


def test_what_else_the_wheel_holds(launch, wheel):
    prefix = install(launch, wheel)
    assert ".TH SAMEBITS" in (prefix / "share/man/man1/samebits.1").read_text()
    (licence,) = prefix.glob("lib/*/site-packages/samebits-*/licenses/LICENSE")
    assert "Apache License" in licence.read_text()
    (package,) = prefix.glob("lib/*/site-packages/samebits")
    build_the_example(launch, package, package / "pkgconfig")

    launch.write("def one(): return 1\ndef test(assert_repeats): assert_repeats(one)", "test_one.py")
    variables = {"PATH": "/usr/bin:/bin", "PYTHONPATH": None}
    testing = (prefix / "bin/python", "-m", "pytest", "-W", "error", "test_one.py")
    assert "1 passed" in launch.execute(*testing, env=variables).stdout
    assert "1 passed" in launch.execute(prefix / "bin/samebits", "run", *testing, env=variables).stdout


def test_cmake_install(launch, sdist):
    source, staged = unpacked(launch, sdist), launch.folder / "staged"
    launch.execute("cmake", "-S", source, "-B", source / "build", "-G", "Ninja", *OPTIONS)
    launch.execute("cmake", "--build", source / "build", env=BUILDING)
    launch.execute("cmake", "--install", source / "build", "--prefix", staged)
    shutil.rmtree(source)
    prefix = staged.rename(launch.folder / "déplacé ici")
    (library,) = prefix.glob("lib*/libsamebits.so")
    build_the_example(launch, prefix, library.parent / "pkgconfig")
    assert "golden bits" in launch.execute(prefix / "bin/samebits", "doctor", "digest").stdout
