"""Runs the check of the layers on small crates."""

import tempfile
import unittest
from pathlib import Path

from check_layers import faults

MODULES = {
    "values": ["error"],
    "foreign": ["cuda", "deepstream"],
    "inference": ["decode", "engine", "model"],
    "stream": ["attach"],
    "front": ["element"],
}
UPWARD = "foreign/cuda.rs:1: foreign imports from inference, which is above it"


def check(**sources: str) -> list[str]:
    """The faults of a crate whose modules are empty, except for `sources`."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def write(file: str, module: str, children: list[str]) -> None:
            declarations = "".join(f"\npub mod {child};" for child in children)
            (folder / file).write_text(sources.get(module, "") + declarations)

        write("lib.rs", "lib", list(MODULES))
        for layer, modules in MODULES.items():
            (folder / layer).mkdir()
            write(f"{layer}/mod.rs", layer, modules)
            for module in modules:
                write(f"{layer}/{module}.rs", module, [])
        return [fault.replace(f"{folder}/", "") for fault in faults(folder / "lib.rs")]


class Layers(unittest.TestCase):
    def test_downward_imports_pass(self) -> None:
        model = "use super::engine::Engine; use crate::{foreign::cuda, values::error::*};"
        self.assertEqual(check(model=model, engine='fn f() { gst::debug!(CAT, "a"); }'), [])

    def test_an_upward_import_is_found_however_it_is_written(self) -> None:
        for source in [
            "use crate::inference::model::Model;",
            "pub(crate) use crate::inference::model::*;",
            "use crate::{values::error, inference::{self as above}};",
            "use super::super::inference::model;",
            "mod inner { use super::super::super::inference; }",
            "fn f() { g('\"', crate::inference::model::load::<u8>(), '\"') }",
            "macro_rules! m { () => { $crate::inference::model::load() } }",
            "use crate::Model;",
            "#[cfg(test)] use a::{b, c}; use crate::inference;",
            "struct S { #[cfg(test)] a: u8, b: crate::inference::model::Model }",
            "#[cfg(not(test))] use crate::inference;",
        ]:
            with self.subTest(source):
                found = check(cuda=source, lib="pub use inference::model::Model;")
                self.assertEqual(found, [UPWARD])

    def test_tests_comments_and_strings_are_exempt(self) -> None:
        for source in [
            "#[cfg(test)] mod tests { fn f() {} use crate::front::element; }",
            "#[cfg(test)] mod tests;",
            "#[cfg(test)] fn f<A, B>() { crate::front::element::f() }",
            "/// [`crate::front::element`]",
            'const A: &str = r#"" crate::front::element"#;',
        ]:
            with self.subTest(source):
                self.assertEqual(check(cuda=source), [])

    def test_a_cycle_is_found(self) -> None:
        [fault] = check(
            decode="use super::engine::A;",
            engine="use crate::inference::{model::B};",
            model="use super::C;",
            inference="pub use decode::C;",
        )
        self.assertIn("a cycle in inference", fault)
        self.assertIn("engine imports model (inference/engine.rs:1)", fault)
        self.assertIn("model imports decode (inference/model.rs:1)", fault)

    def test_a_cycle_deep_in_a_layer_is_found(self) -> None:
        source = "mod a { mod inner { use super::super::b; } } mod b { use super::a; }"
        [fault] = check(decode=source)
        self.assertIn("a cycle in inference::decode", fault)

    def test_a_module_and_its_children_may_use_each_other(self) -> None:
        self.assertEqual(check(decode="use a::A; struct B; mod a { use super::B; }"), [])

    def test_what_a_layer_must_not_know_is_found(self) -> None:
        batch = "mod batch {} pub use batch::Batch;"
        for topic, sources in [
            ("CUDA", {"element": "use crate::foreign; type A = foreign::cuda::Device;"}),
            (
                "CUDA",
                {
                    "element": "use crate::inference::model::Device;",
                    "model": "pub use crate::foreign::cuda::Device;",
                },
            ),
            ("engines", {"attach": "use crate::inference::engine::Engine;"}),
            ("GStreamer", {"model": "fn f(buffer: &gst::Buffer) {}"}),
            ("NvDs", {"model": "use crate::foreign::deepstream::Batch;", "deepstream": batch}),
        ]:
            with self.subTest(sources):
                [fault] = check(**sources)
                self.assertIn(f"must know nothing of {topic}", fault)

    def test_a_module_outside_the_layers_is_found(self) -> None:
        [fault] = check(lib="mod misc {}")
        self.assertIn("misc is in none of the layers", fault)


if __name__ == "__main__":
    unittest.main()
