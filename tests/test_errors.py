"""The exception hierarchy. Errors are pickled when a worker process raises them."""

import pickle
import re
from importlib import import_module
from pathlib import Path

import workbench as wb

# The arguments of the subclasses whose `__init__` has required parameters or builds the message itself.
CONSTRUCTOR_ARGUMENTS = {"DamagedProjectError": (), "InferenceTooLargeError": ()}


def import_error_modules():
    """Import every module that defines an error class, so that `__subclasses__` is complete."""
    package_directory = Path(wb.__file__).parent
    for path in package_directory.rglob("*.py"):
        if re.search(r"^class \w+\(.*Error\b", path.read_text(encoding="utf-8"), re.MULTILINE):
            parts = path.relative_to(package_directory.parent).with_suffix("").parts
            import_module(".".join(parts).removesuffix(".__init__"))


def iterate_class_hierarchy(base_class):
    yield base_class
    for subclass in base_class.__subclasses__():
        yield from iterate_class_hierarchy(subclass)


def create_error(error_class):
    if error_class.__name__ in CONSTRUCTOR_ARGUMENTS:
        return error_class(*CONSTRUCTOR_ARGUMENTS[error_class.__name__])
    return error_class("Example message.", code="example_code")


def test_pickle_round_trip_preserves_class_message_and_code_of_every_error():
    import_error_modules()
    error_classes = list(iterate_class_hierarchy(wb.WorkbenchError))
    assert {error_class.__name__ for error_class in error_classes} >= CONSTRUCTOR_ARGUMENTS.keys()
    for error in map(create_error, error_classes):
        restored = pickle.loads(pickle.dumps(error))
        assert (type(restored), str(restored), restored.code) == (type(error), str(error), error.code)
        assert vars(restored) == vars(error)
