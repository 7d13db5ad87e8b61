"""The block definitions and every example, through GNU Radio Companion's own compiler."""

import inspect
import re

import pytest
import yaml
from gnuradio import jamdetect

from jamdetect.receiver import Receiver
from jamdetect.recordings import SigmfWriter
from support.companion import ROOT, compile_flowgraphs, run_python
from support.flowgraphs import get_short_samples

EXAMPLES = sorted((ROOT / "examples").glob("*.grc"))
# The ID of the block that sends the events of each.
PAPER_EXAMPLES = {
    "direction_chain": "clusterer",
    "energy_baseline": "detector",
    "jsts_uplink": "detector",
}
RADIO_BLOCK_PREFIXES = ("uhd_", "soapy_", "zeromq_")

# Runs a generated GUI flowgraph until its input ends, then closes the window. An endless one gets
# a jammer at 200° for 0.4 s.
RUN_GUI_SCRIPT = """
import runpy, sys
import numpy as np
from PyQt5 import Qt
from gnuradio.jamdetect._runtime.source_block import SourceBlock

module = runpy.run_path(sys.argv[1])

class AutoClosingFlowgraph(module[sys.argv[2]]):
    def start(self):
        super().start()
        Qt.QTimer(self, interval=50, timeout=self.close_when_done).start()

    def close_when_done(self):
        source = next(block for block in vars(self).values() if isinstance(block, SourceBlock))
        if hasattr(self, "set_jammer"):
            self.set_bearing_deg(200)
            self.set_jammer("noise")
            is_done = source.nitems_written(0) > 1.6 * source.receiver.rate_hz
        else:
            is_done = self.dashboard.get_snapshot().state == "ended"
        if is_done or source.run.error:
            print("Highest score shown:", np.nanmax(self.dashboard.get_snapshot().scores))
            self.close()

module["main"](AutoClosingFlowgraph)
"""


def load_block_definition(name):
    return yaml.safe_load((ROOT / "grc" / f"jamdetect_{name}.block.yml").read_text())


@pytest.mark.parametrize("name", jamdetect.BLOCKS)
def test_block_definition_is_documented_and_matches_constructor(name):
    block, definition = getattr(jamdetect, name), load_block_definition(name)
    assert definition["id"] == f"jamdetect_{name}"
    assert len(definition["documentation"]) > 100
    assert definition["asserts"]
    ports = [*definition.get("inputs", ()), *definition.get("outputs", ())]
    assert all(port.get("label", port.get("id")) not in (None, "in", "out") for port in ports)
    accepted = {
        parameter
        for base in block.__mro__
        for parameter in inspect.signature(base.__init__).parameters
    }
    templates = definition["templates"]
    assert set(re.findall(r"(\w+)=\$", templates["make"])) <= accepted
    for callback in templates.get("callbacks", ()):
        assert hasattr(block, callback.partition("(")[0])


@pytest.fixture(scope="module")
def generated_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("generated")
    compile_flowgraphs(directory, *EXAMPLES)
    return directory


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_example_compiles_and_runs_unless_it_requires_hardware(
    example, generated_directory, tmp_path
):
    flowgraph = yaml.safe_load(example.read_text())
    options = flowgraph["options"]["parameters"]
    script = generated_directory / f"{options['id']}.py"
    compile(script.read_text(), script, "exec")
    if any(block["id"].startswith(RADIO_BLOCK_PREFIXES) for block in flowgraph["blocks"]):
        return
    if options["generate_options"] == "qt_gui":
        stdout = run_python("-c", RUN_GUI_SCRIPT, script, options["id"], cwd=tmp_path)
    else:
        stdout = run_python(script, cwd=tmp_path)
    assert "jammed" in stdout
    if example.stem in PAPER_EXAMPLES:
        assert float(re.search(r"Highest score shown: (\S+)", stdout)[1]) > 1
        assert f"[{PAPER_EXAMPLES[example.stem]}] Verdict" in stdout
    if example.stem == "simulated_scene":
        assert float(re.findall(r"bearing ([\d.]+)°", stdout)[-1]) == pytest.approx(200, abs=3)


def test_grc_and_block_agree_on_optional_output_indices(tmp_path):
    flowgraph = yaml.safe_load((ROOT / "examples" / "energy_baseline.grc").read_text())
    grc_blocks = [
        block for block in flowgraph["blocks"] if block["name"] in ("samp_rate", "source")
    ]
    flowgraph.update(blocks=grc_blocks, connections=[])
    flowgraph["options"]["parameters"]["generate_options"] = "no_gui"
    grc_blocks[-1]["parameters"].update(real_time="False", seconds="1.3")

    def add_block(name, block_id, **parameters):
        states = {"state": "enabled", "coordinate": [0, 0], "rotation": 0}
        parameters = {key: str(value) for key, value in parameters.items()}
        grc_blocks.append(
            {"name": name, "id": block_id, "parameters": parameters, "states": states}
        )

    for name, pass_through_count, score_count in ("a", 0, 1), ("b", 4, 0), ("c", 4, 1):
        add_block(
            name,
            "jamdetect_jamming_detector",
            pass_through=pass_through_count > 0,
            score_output=score_count > 0,
        )
        flowgraph["connections"] += [["source", str(index), name, str(index)] for index in range(4)]
        for port, item in enumerate(["complex"] * pass_through_count + ["float"] * score_count):
            add_block(f"{name}{port}", "blocks_null_sink", type=item)
            flowgraph["connections"].append([name, str(port), f"{name}{port}", "0"])
    (tmp_path / "ports.grc").write_text(yaml.safe_dump(flowgraph))
    compile_flowgraphs(tmp_path, "ports.grc")
    script = tmp_path / "energy_baseline.py"
    assert "(self.c, 4), (self.c4, 0)" in script.read_text()
    run_python(script, cwd=tmp_path)


def test_app_scripts_detect_their_jammers(tmp_path):
    with SigmfWriter(tmp_path / "capture", Receiver(2, 250e3)) as writer:
        writer.write(get_short_samples())
    apps = ROOT / "apps"
    assert "Verdict: jammed" in run_python(
        apps / "replay_recording.py", writer.meta_path, cwd=tmp_path
    )
    assert "Jammed (" in run_python(apps / "react_to_jamming.py", cwd=tmp_path)
    assert "Verdict: jammed" in run_python(apps / "demo.py", cwd=tmp_path)
    assert (tmp_path / "demo.png").read_bytes().startswith(b"\x89PNG")
