"""For MkDocs: the files beside docs/ join the site, so that one set of links serves it and the repository."""

from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[1]


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for path in [*ROOT.glob("*.md"), ROOT / "CITATION.cff", *ROOT.glob("examples/*.*")]:
        files.append(File.generated(config, path.relative_to(ROOT).as_posix(), abs_src_path=str(path)))
    return files


def on_page_markdown(markdown: str, page: Page, **_: object) -> str:
    return markdown.replace("](docs/", "](").replace("](../examples/", "](examples/").replace("](../C", "](C")
