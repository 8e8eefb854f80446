"""Builds the site into build/docs/site. Fails on a broken link, and on a public name without documentation."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import griffe

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build/docs"


def copy_sources() -> None:
    shutil.rmtree(BUILD, ignore_errors=True)
    listing = subprocess.check_output(
        ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"], cwd=ROOT, text=True
    )
    for name in filter(lambda name: (ROOT / name).is_file(), listing.split("\0")):
        (BUILD / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, BUILD / "source" / name)


def is_described(element: ElementTree.Element) -> bool:
    return any(element.find(f"{part}/para") is not None for part in ("briefdescription", "detaileddescription"))


def undocumented_cpp(folder: Path) -> Iterator[str]:
    """Reads Doxygen's XML. Destructors, and members that are deleted or defaulted, say all by their signatures."""
    for path in sorted(folder.glob("*interblock*.xml")):
        for compound in ElementTree.parse(path).iterfind("compounddef[@kind!='file'][@kind!='dir']"):
            scope = compound.findtext("compoundname", "")
            if "detail" in scope.split("<")[0].split("::") or compound.get("prot", "public") != "public":
                continue
            if not is_described(compound):
                yield scope
            for member in compound.iterfind("sectiondef/memberdef[@prot='public'][@kind!='friend']"):
                name, signature = member.findtext("name", ""), member.findtext("argsstring", "")
                if not name.startswith("~") and not signature.endswith(("=delete", "=default")):
                    parts = [member, *member.iterfind("enumvalue")]
                    yield from (f"{scope}::{part.findtext('name')}" for part in parts if not is_described(part))


def undocumented_python(owner: griffe.Object | griffe.Alias) -> Iterator[str]:
    """The docstring of a class covers its attributes."""
    for member in owner.all_members.values():
        if member.is_public and not member.name.startswith("_") and (member.is_class or member.is_function):
            if not member.has_docstring:
                yield member.path
            if member.is_class:
                yield from undocumented_python(member)


def main() -> None:
    copy_sources()
    subprocess.check_call(["doxygen", "tools/docs/Doxyfile"], cwd=ROOT)
    package = griffe.load("interblock", search_paths=[ROOT / "python"], allow_inspection=False)
    if missing := [*undocumented_cpp(BUILD / "xml"), *undocumented_python(package)]:
        sys.exit("public names without documentation:\n  " + "\n  ".join(missing))
    subprocess.check_call([sys.executable, "-m", "mkdocs", "build", "--config-file", ROOT / "tools/docs/mkdocs.yml"])
    print(f"the site starts at {BUILD / 'site/index.html'}")


if __name__ == "__main__":
    main()
