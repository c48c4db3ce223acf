import re
from pathlib import Path

import samebits


def test_the_library_exports_what_its_headers_declare_and_no_more(launch):
    library = Path(samebits.__file__).with_name("libsamebits.so")
    exported = launch.execute("nm", "-D", "--defined-only", "--format=just-symbols", library).stdout.split()
    headers = "".join(path.read_text() for path in (Path(__file__).parents[2] / "include").rglob("*.h"))
    assert set(exported) == set(re.findall(r"^SB_API [^(;]*\b(sb_\w+)\(", headers, re.MULTILINE))
