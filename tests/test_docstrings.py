"""Every public name has a docstring in NumPy's style, whose examples run."""

import doctest
import inspect
import pydoc
import re
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest

import itk_hdmi as hdmi
from itk_hdmi.estimators.settings import Options

DOCS = Path(__file__).parents[1] / "docs"
PARTS = ("estimators", "features", "measures", "neighbors")
NAMES = [name for name in dir(hdmi) if name not in (*PARTS, "__version__")]
NAMES += [f"{part}.{name}" for part in PARTS for name in getattr(hdmi, part).__all__]
NAMES += ["torch.HDMILoss", "torch.mutual_information"] * bool(find_spec("torch"))
RECORDS = ("Grid", "Space", "Series", "Resampling", "Raster")  # only their attributes are public
AS_IN_ITK = re.compile(r"(Get\w+|Initialize|Clone|CreateAnother|RemoveAllObservers|Set\w+Gradient(Filter|Calculator))$")


def public(name):
    part, _, own = name.rpartition(".")
    return getattr(import_module(f"itk_hdmi.{part}") if part else hdmi, own)


def entries(docstring, *headings):
    """The names under those headings that have a description."""
    sections = dict(re.findall(r"^(\w+)\n-+\n(.*?)(?=^\w+\n-+\n|\Z)", docstring or "", re.MULTILINE | re.DOTALL))
    lines = re.findall(r"^(\S.*)\n {4}\S", "".join(sections.get(own, "") for own in headings), re.MULTILINE)
    return {name.strip("* ") for line in lines for name in line.partition(" : ")[0].split(",")}


def parameters(function):
    return set(inspect.signature(function).parameters) - {"self", "cls"}


def assert_described(function, docstring):
    assert docstring, function
    assert entries(docstring, "Parameters") == parameters(function), function
    assert entries(docstring, "Returns") or inspect.signature(function).return_annotation in (None, "None"), function


def methods(cls):
    """Those that it adds. The rest are described by its base class, or by ITK."""
    for name, member in vars(cls).items():
        is_method = inspect.isfunction(member) or isinstance(member, classmethod)
        is_inherited = AS_IN_ITK.match(name) or any(hasattr(base, name) for base in cls.__bases__)
        if is_method and not name.startswith("_") and not is_inherited:
            yield getattr(cls, name)


@pytest.mark.parametrize("name", NAMES)
def test_each_parameter_and_result_is_described(name):
    own = public(name)
    docstring = inspect.cleandoc(own.__doc__)
    if not inspect.isclass(own):
        return assert_described(own, docstring)
    if not issubclass(own, Exception) and own is not Options:  # whose keywords are checked below
        is_made_by_new = hasattr(own, "New")
        assert entries(docstring, "Parameters", "Attributes") >= parameters(own.__init__ if is_made_by_new else own)
    for method in methods(own) if name not in RECORDS else ():
        assert_described(method, inspect.getdoc(method))


def test_the_estimators_shared_keywords_are_described():
    assert entries(inspect.getdoc(hdmi.estimators), "Parameters") == set(Options.__annotations__)


@pytest.mark.parametrize("name", NAMES)
def test_each_has_an_example_that_runs(name, in_samples):
    example = doctest.DocTestParser().get_doctest(public(name).__doc__, {}, name, None, None)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed


def test_the_reference_lists_every_name():
    listed = re.findall(
        r"^::: itk_hdmi\.(\S+)", "".join(page.read_text("utf-8") for page in DOCS.glob("api/*.md")), re.M
    )
    assert {name for name in NAMES if name.partition(".")[0] not in listed} <= set(listed)


@pytest.mark.parametrize("name", [name for name in NAMES if name not in RECORDS])
def test_every_type_in_a_signature_is_exported(name):
    own = public(name)
    functions = [own]
    if inspect.isclass(own):
        properties = (one.fget for key, one in vars(own).items() if isinstance(one, property) and key[0] != "_")
        functions = [*methods(own), *properties]
    annotations = [hint for function in functions for hint in inspect.get_annotations(function).values()]
    if inspect.isclass(own):
        annotations += [
            hint for base in own.__mro__ for key, hint in inspect.get_annotations(base).items() if key[0] != "_"
        ]
    sources = "".join(path.read_text("utf-8") for path in Path(hdmi.__file__).parent.rglob("*.py"))
    ours = set(re.findall(r"\w+", str(annotations))) & set(re.findall(r"^class (\w+)", sources, re.MULTILINE))
    assert ours <= {exported.rpartition(".")[2] for exported in NAMES}


def test_help_and_dir():
    assert {"register", "HDMIImageToImageMetricv4", "ImageRegistrationMethod"} <= set(dir(hdmi))
    assert "_SupportsArray" not in pydoc.render_doc(hdmi.register)
