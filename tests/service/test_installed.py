"""The package as a wheel gives it, and a version with only what its requirements name."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from importlib.metadata import distribution, packages_distributions
from pathlib import Path

import files
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from PIL import Image
from servers import ROOT

import expertbank
from expertbank.data import synthetic
from expertbank.registry.store import Registry


def python(*arguments, path):
    """`-S` skips the hook by which this environment finds the checkout."""
    places = os.pathsep.join([*map(str, path), sysconfig.get_path("purelib")])
    done = subprocess.run(
        [sys.executable, "-S", *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": places},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_wheel_holds_all_that_the_demo_needs_and_that_keeps_to_its_folder(tiny, monkeypatch):
    for name in ("src", "components", "pipelines"):
        shutil.copytree(ROOT / name, Path("source", name))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, "source")
    subprocess.run(
        [
            sys.executable,
            "-m",
            "pip",
            "install",
            "--quiet",
            "--no-deps",
            "--target",
            "site",
            "./source",
        ],
        check=True,
    )
    site = [Path("site").resolve()]
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///production/mlflow.db")
    monkeypatch.setenv("EXPERTBANK_POLICY", "production/policy.yaml")
    assert "3 synthetic tasks" in python("-m", "expertbank", "demo", "--settings", tiny, path=site)
    assert {path.name for path in Path().iterdir()} == {"source", "site", "tmp", "expertbank-demo"}
    (report,) = Path("expertbank-demo").glob("expertbank-version-*.html")
    assert "darker" in Path("expertbank-demo/drift.html").read_text(encoding="utf-8")
    assert "heat map for" in Path("expertbank-demo/heat-maps.html").read_text(encoding="utf-8")
    assert "on video" in report.read_text(encoding="utf-8")
    assert python(
        "-c", "import expertbank.pipelines.graphs as g; print(g.__file__)", path=site
    ).startswith(str(site[0]))
    python("-m", "expertbank", "init", path=site)
    assert expertbank.__version__ in Path("dvc.yaml").read_text()
    modules = {file.relative_to(ROOT / "src") for file in (ROOT / "src").glob("expertbank/**/*.py")}
    assert all((site[0] / module).exists() for module in modules)


def test_the_decoders_work_at_their_lower_bounds():
    """`make test-lowest` tries every bound. This is the part whose faults pass for damaged files."""
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    pins = [
        f"{each.name}=={bound.version}.*"
        for each in map(Requirement, declared)
        for bound in each.specifier
        if each.name in ("av", "imagecodecs", "pillow", "pydicom") and bound.operator == ">="
    ]
    install = ["install", "--quiet", "--no-deps", "--target", "lowest", *pins]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    images = files.frames("dots", 3)
    Image.fromarray(images[0]).save("still.avif")
    paths = [
        "still.avif",
        files.video("clip.mkv", images),
        files.save(files.dicom(images[0], "RGB"), "scan.dcm"),
    ]
    script = """
import pathlib, sys, PIL
from expertbank.data.decoding import media
assert "lowest" in PIL.__file__
print(*(len([frame.pixels() for frame in media.read_file(pathlib.Path(p))]) for p in sys.argv[1:]))
"""
    assert python("-c", script, *paths, path=["lowest", ROOT / "src"]).split() == ["1", "3", "1"]


def closure(names):
    found, waiting = set(), [canonicalize_name(name) for name in names]
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            needs = map(Requirement, distribution(name).requires or [])
            waiting += [
                canonicalize_name(r.name)
                for r in needs
                if not r.marker or r.marker.evaluate({"extra": ""})
            ]
    return found


def test_a_version_answers_with_its_recorded_requirements_alone(tasks, tiny):
    settings = tiny.with_name("int8.yaml")
    settings.write_text(tiny.read_text().replace("size: 64", "size: 64, precision: int8"))
    expertbank.learn(tasks["first"], "first", recipe="finetune", settings=settings)
    videos = synthetic.write_videos(Path("videos"), ("stripes", "dots", "clouds"), 2)
    expertbank.adaptify(tasks["first"], "first", videos=videos)
    model = Path(Registry().get().source.removeprefix("file://"))
    allowed = closure(
        Requirement(line).name for line in (model / "requirements.txt").read_text().split()
    )
    barred = [
        module
        for module, owners in packages_distributions().items()
        if module != "expertbank" and not allowed & set(map(canonicalize_name, owners))
    ]
    assert {"kfp", "great_expectations", "onnx"} <= set(barred)

    script = f"""
import sys
sys.modules.update(dict.fromkeys({barred}))
import mlflow.pyfunc, pandas
files = [open(name, "rb").read() for name in sys.argv[2:]]
print(mlflow.pyfunc.load_model(sys.argv[1]).predict(pandas.DataFrame({{"image": files}})).nearest.to_json(orient="values"))
"""
    paths = [next(tasks["first"].rglob("*.png")), videos / "synthetic-0.avi"]
    assert json.loads(python("-c", script, model, *paths, path=[])) == [
        each.nearest for each in expertbank.predict(paths)
    ]
