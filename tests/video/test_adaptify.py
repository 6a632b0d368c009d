from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from expertbank.bank import images
from expertbank.bank.experts.network import ExpertNetwork
from expertbank.bank.experts.smoother import AuxiliaryNetwork
from expertbank.bank.experts.training_set import TrainingSet
from expertbank.bank.finetuning.backbone import Backbone
from expertbank.bank.finetuning.classifier import Classifier
from expertbank.bank.finetuning.job import Design
from expertbank.data import synthetic
from expertbank.settings import AdaptifySettings
from expertbank.video import metrics, tuning
from expertbank.video.adaptify import Adaptify, SoftAdaptify
from expertbank.video.auxiliary import LinearAuxiliary, NetworkAuxiliary, fit_head
from expertbank.video.filters import ForwardFilter, MovingAverage
from expertbank.video.frames import Frames

DIMENSIONS = 32
EXPERT = ExpertNetwork(DIMENSIONS, 2, 4)  # Its standardisation changes nothing.
DEFAULTS = {
    k: v[0]
    for grid in tuning.adaptify_grids(AdaptifySettings(), is_head=True)
    for k, v in grid.items()
}
EAGER = {"buffer": 1, "alpha": 1, "beta": 2, "learning_rate": 3, "momentum": 0, "guard": 12}


def literal(main, inputs, model, *, buffer, alpha, beta, learning_rate, momentum):
    """Algorithm 1, line by line. Gives each frame's label and the auxiliary model's output."""
    optimizer = torch.optim.SGD(model.parameters(), learning_rate, momentum)
    held, labels, outputs = [], [], []
    for y_main, x in zip(torch.from_numpy(main), inputs, strict=True):
        logits = model(x)
        y_aux = logits.detach().double().softmax(dim=1)[0]
        if len(held) < buffer:
            label = (alpha * y_main + beta * y_aux).argmax()
            held.append(y_aux)
        else:
            held.pop(0)
            held.append(y_aux)
            label = (alpha * y_main + beta * sum(held)).argmax()
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(logits, label[None]).backward()
        optimizer.step()
        labels.append(int(label))
        outputs.append(y_aux.numpy())
    return labels, np.array(outputs)


def watched(auxiliary):
    outputs, probabilities = [], auxiliary.probabilities
    auxiliary.probabilities = lambda frame: outputs.append(probabilities(frame)) or outputs[-1]
    return outputs


@given(
    st.integers(0, 99),
    st.integers(1, 5),
    st.sampled_from([0.3, 0.5, 1]),
    st.sampled_from([0, 0.05, 1]),
    st.sampled_from([0, 0.9]),
)
def test_the_head_follows_the_literal_loop(seed, buffer, beta, learning_rate, momentum):
    random = np.random.default_rng(seed)
    main, features = (
        random.dirichlet([0.3] * 3, 40),
        torch.from_numpy(random.normal(size=(40, DIMENSIONS))),
    )
    model = torch.nn.Linear(DIMENSIONS, 3, bias=False).double()
    model.weight.data = torch.from_numpy(random.normal(size=(3, DIMENSIONS)))
    head = LinearAuxiliary(model.weight.detach().clone(), EXPERT)
    parameters = {
        "buffer": buffer,
        "alpha": 0.9,
        "beta": beta,
        "learning_rate": learning_rate,
        "momentum": momentum,
    }
    labels, outputs = literal(
        main, torch.nn.functional.normalize(features).split(1), model, **parameters
    )
    seen = watched(head)
    assert Adaptify(head, **parameters, guard=0).label(Frames(main, features)).tolist() == labels
    assert np.allclose(seen, outputs)


@pytest.mark.parametrize("momentum", [0, 0.9])
def test_a_network_follows_the_literal_loop_and_leaves_the_stored_one_alone(tiny, momentum):
    random = np.random.default_rng(0)
    trained = Backbone.of(
        Classifier.pretrained(
            Design("test_resnet", 32, 3, "linear"), str(tiny.with_name("trunk.safetensors")), 0
        )
    )
    before = {key: value.clone() for key, value in trained.weights.items()}
    pixels = [synthetic.image("dots", random) for _ in range(40)]
    frames = Frames(random.dirichlet([0.3] * 3, 40), torch.zeros(40, 1), pixels)
    parameters = {"buffer": 3, "alpha": 1, "beta": 0.5, "learning_rate": 0.02, "momentum": momentum}
    labels, outputs = literal(
        frames.main, [images.resize([each], 32) for each in pixels], trained.build(), **parameters
    )
    assert np.ptp(outputs[:, 0]) > 0.05, "The network learns."

    smoother = Adaptify(
        network := NetworkAuxiliary(AuxiliaryNetwork(trained, 1.0)), **parameters, guard=0
    )
    seen = watched(network)
    for again in tuning.run(smoother, [tuning.Video(frames, None)] * 2):
        assert again.tolist() == labels
    assert np.allclose(seen, [*outputs, *outputs], atol=1e-4)
    assert all(torch.equal(before[key], trained.weights[key]) for key in before)


def stream(share, seed=0, noise=1.2):
    """`share` (T,) is how far the view has gone from class 0 to class 1. All else in it stays the
    same, which is where the head is most prone to lock on."""
    random = np.random.default_rng(seed)
    evidence = 4 * share - 2 + random.normal(0, noise, len(share))
    features = np.ones((len(share), DIMENSIONS)) + random.normal(0, 0.1, (len(share), DIMENSIONS))
    features[:, 0] = evidence / 4
    second = 1 / (1 + np.exp(-evidence))
    return Frames(np.stack([1 - second, second], axis=1), torch.from_numpy(features).float())


@pytest.fixture(scope="module")
def head():
    targets = torch.arange(400) % 2
    training = TrainingSet.of(stream(targets.numpy(), seed=1).features, targets)
    return LinearAuxiliary(fit_head(training, EXPERT), EXPERT)


@pytest.mark.parametrize("before", [200, 5000])
def test_the_guard_lets_go_of_a_label_however_long_it_has_held(head, before):
    truth = np.repeat([0, 1], [before, 500])
    frames = stream(truth)
    labels = Adaptify(head, **EAGER).label(frames)
    assert metrics.delays(labels, truth)[0] < 25
    assert (
        metrics.changes(labels, truth)
        == 1
        < metrics.changes(frames.main.argmax(axis=1), truth) / 20
    )
    unguarded = Adaptify(head, **EAGER | {"guard": 0}).label(frames)
    assert not unguarded[before:].any()


def test_a_change_within_one_scene_is_followed_soon_though_the_main_model_is_unsure(head):
    truth = np.repeat([0, 1, 0], 300)
    frames = stream(0.25 + truth / 2, noise=0.6)
    labels = SoftAdaptify(head, **DEFAULTS).label(frames)
    assert metrics.changes(labels, truth) == 2 and max(metrics.delays(labels, truth)) < 10
    assert min(metrics.delays(Adaptify(head, **EAGER).label(frames), truth)) > 20


def test_a_guard_of_zero_gives_the_head_the_method_as_published():
    kinds = [tuning.adaptify_kind(AdaptifySettings(guard=g), is_head=True) for g in (None, 0)]
    assert kinds == ["soft-adaptify", "adaptify"]


@pytest.mark.parametrize("length", [50, 1000])
def test_a_gradual_change_is_followed_without_flicker(head, length):
    share = np.concatenate([np.zeros(3000), np.linspace(0, 1, length), np.ones(500)])
    frames, truth = stream(share), (share > 0.5).astype(int)
    labels = SoftAdaptify(head, **DEFAULTS).label(frames)
    assert metrics.changes(labels, truth) < metrics.changes(frames.main.argmax(axis=1), truth) / 40
    assert (labels != truth).sum() < 25 + length / 6


def test_a_head_that_is_sure_and_wrong_is_overruled_once():
    frames = stream(np.ones(600), noise=0.5)
    stubborn = LinearAuxiliary(torch.tensor([[4.0], [-4.0]]).expand(2, DIMENSIONS), EXPERT)
    labels = Adaptify(stubborn, **EAGER).label(frames)
    assert [each.label for each in metrics.segments(labels)] == [0, 1]


@given(st.integers(0, 99), st.integers(1, 119))
def test_every_smoother_is_causal_and_blind_to_batches(head, seed, cut):
    frames = stream(np.repeat([0, 1, 0], 40), seed)
    for smoother in (
        Adaptify(head, **EAGER),
        SoftAdaptify(head, **DEFAULTS),
        MovingAverage(0.2),
        ForwardFilter(0.01, 0.5),
    ):
        smoother.reset()
        whole = smoother.label(frames)
        smoother.reset()
        parts = [smoother.label(frames.between(0, cut)), smoother.label(frames.between(cut, 120))]
        assert np.concatenate(parts).tolist() == whole.tolist()


def test_the_filters_by_hand():
    first, second = np.array([0.8, 0.2]), np.array([0.4, 0.6])
    average, forward = MovingAverage(0.25), ForwardFilter(0.5, 1)
    average.step(first), forward.step(first)
    assert average.step(second) == pytest.approx([0.7, 0.3])
    assert forward.step(second) == pytest.approx(
        [0.26 / 0.47, 0.21 / 0.47], abs=1e-5
    )  # Prior: .65, .35


def test_the_papers_protocol_starts_afresh_before_each_evaluated_frame():
    main = np.repeat([[1.0, 0.0], [0.0, 1.0]], [20, 10], axis=0)
    video = tuning.Video(Frames(main, torch.zeros(30, 1)), main.argmax(axis=1))
    labels = tuning.run_in_windows(MovingAverage(0.01), video, window=4, stride=2)
    assert labels[::2].tolist() == [0] * 12 + [1] * 3
    assert set(labels[1::2]) == {-1}


def test_tuning_leaves_its_start_only_for_a_clear_gain():
    def chosen(truth, noise):
        video = tuning.Video(stream(truth, noise=noise), truth)
        best, attempts = tuning.tune(MovingAverage, tuning.FILTERS["moving-average"], [video])
        return best.parameters["weight"], max(attempts, key=lambda each: each.score).parameters[
            "weight"
        ]

    assert chosen(np.repeat([0, 1], 500), noise=0.1) == (0.1, 0.5)
    assert chosen(np.tile(np.repeat([0, 1], 20), 20), noise=0.1) == (0.5, 0.5)


def test_a_network_that_locks_onto_a_wrong_label_is_overruled_unless_the_guard_is_off(tiny):
    weights = str(tiny.with_name("trunk.safetensors"))
    classifier = Classifier.pretrained(Design("test_resnet", 32, 2, "linear"), weights, 0)
    classifier.head.bias.data = torch.tensor([20.0, -20.0])
    stubborn = NetworkAuxiliary(AuxiliaryNetwork(Backbone.of(classifier), 1.0))
    pixels = [synthetic.image("dots", np.random.default_rng(0))] * 40
    frames = Frames(np.tile([0.05, 0.95], (40, 1)), torch.zeros(40, 1), pixels)

    def labels(settings):
        grids = tuning.adaptify_grids(settings, is_head=False)
        start = {name: values[0] for grid in grids for name, values in grid.items()}
        return Adaptify(stubborn, **start).label(frames)

    assert labels(AdaptifySettings())[15:].all()
    assert not labels(AdaptifySettings(guard=0)).any()


@pytest.mark.parametrize("is_head", [False, True])
def test_tuning_never_tries_to_go_without_a_guard(is_head):
    assert min(tuning.adaptify_grids(AdaptifySettings(), is_head=is_head)[1]["guard"]) > 0


def test_a_network_gets_the_papers_grid():
    deciding, _ = tuning.adaptify_grids(AdaptifySettings(), is_head=False)
    assert deciding == {"buffer": (1, 3, 4), "alpha": (1,), "beta": (1, 0.8, 0.5)}
    asked = replace(AdaptifySettings(), buffer=7, momentum=0, guard=0)
    deciding, learning = tuning.adaptify_grids(asked, is_head=True)
    assert (deciding["buffer"], learning["guard"], learning["momentum"]) == ((7,), (0,), (0,))
