from types import SimpleNamespace

import pytest

from sealcase.capture.store.runner_scope import scope_of
from sealcase.format.paths import seal_name


@pytest.mark.parametrize(
    ("runner", "line", "paths", "is_filtered"),
    [
        ("pytest", "python -B -m pytest -xq --tb short -n 4", ["."], False),
        ("pytest", "/env/bin/python /env/bin/pytest -v tests/ --color=no", ["tests"], False),
        ("pytest", "pytest tests/a.py::test_one", ["tests/a.py"], True),
        ("pytest", "pytest -k total tests/a.py", ["tests/a.py"], True),
        ("pytest", "pytest --ignore tests", ["."], True),
        ("pytest", "pytest --lf", ["."], True),
        ("pytest", "pytest --cov tests", ["."], False),
        ("pytest", "python run_tests.py", [], False),
        ("unittest", "python -m unittest discover -v", ["."], False),
        ("unittest", "python -m unittest tests.a", ["."], True),
        ("jest", "node node_modules/.bin/jest --ci", ["."], False),
        ("vitest", "node node_modules/vitest/vitest.mjs run cart", ["."], True),
        ("go", "go test -race ./...", ["."], False),
        ("go", "go test", ["*.go"], False),
        ("go", "go test -count 2 ./tests", ["tests/*.go"], False),
        ("go", "go test -tags=slow ./...", [], False),
        ("go", "go test -short ./tests", ["."], True),
        ("node", "node --test --test-reporter spec", ["."], False),
        ("go", "go test ./tests -run One", ["tests/*.go"], True),
        ("cargo", "deps/cart-1 --nocapture", ["deps/cart-1"], False),
        ("cargo", "deps/cart-1 total", ["deps/cart-1"], True),
        ("cargo", "deps/cart-1 --ignored", ["deps/cart-1"], True),
    ],
)
def test_the_arguments_say_which_tests_a_runner_took(tmp_path, runner, line, paths, is_filtered):
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests/a.py").touch()
    words, root = line.split(), str(tmp_path)
    process = SimpleNamespace(
        runner=runner, arguments=words, program=f"{root}/{words[0]}", folder=root, is_certain=True, added_options=""
    )
    scope = scope_of(process)
    assert [seal_name(path, root) for path in scope.paths] == paths
    assert scope.is_filtered is is_filtered


@pytest.mark.parametrize(("options", "is_filtered"), [("-mod=mod", False), ("-mod=mod -run=One", True)])
def test_a_variable_may_hold_a_filter(tmp_path, options, is_filtered):
    words = ["go", "test", "./..."]
    process = SimpleNamespace(
        runner="go", arguments=words, folder=str(tmp_path), is_certain=True, added_options=options
    )
    assert scope_of(process).is_filtered is is_filtered


def test_a_script_of_nodes_is_its_own_scope():
    process = SimpleNamespace(runner="node", is_certain=False, loaded="/shop/test/cart.js")
    assert scope_of(process).paths == ("/shop/test/cart.js",)
