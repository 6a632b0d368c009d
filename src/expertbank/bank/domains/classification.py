"""From features to labels, within one domain. `classify` is the path, and its steps follow."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from expertbank.bank.domains.domain import Domain
from expertbank.bank.routing.evidence import Evidence, FullEvidence, is_unknown
from expertbank.bank.routing.routing import UNLIKELY_NATS, Routes
from expertbank.pixels import Pixels, select
from expertbank.settings import Router

CHUNK = 2048  # The experts work through this many rows of features at a time.


@dataclass(frozen=True, eq=False)
class Classification:
    """A domain's answers for N images. Indices are into its `tasks` and its `labels`."""

    task: Tensor  # (N,)
    label: Tensor  # (N,)
    probabilities: Tensor  # (N, L)
    task_probabilities: Tensor  # (N, tasks)
    within_committee: Tensor  # (N, L): the probabilities if the image's committee is the right one
    distance: Tensor  # (N,): over 1 where the image is unknown
    disagrees: Tensor  # (N,): whether the image alone would go elsewhere than its continuum

    @property
    def confidence(self) -> Tensor:
        return self.probabilities.gather(1, self.label[:, None])[:, 0]


def classify(
    domain: Domain,
    features: Tensor,
    images: Sequence[Pixels] = (),
    continua: Sequence[Hashable | None] = (),
    router: Router = "blend",
) -> Classification:
    """Choose each image's task and label. Without images, no backbone runs."""
    # The experts turn the features into evidence.
    evidence: Evidence
    if continua or (domain.routing.needs_logits(router) and not domain.network):
        evidence = run_all_experts(domain, features, images)
    else:
        parts = [run_likely_experts(domain, *each, router) for each in _chunks(features, images)]
        evidence = parts[0].join(parts)

    # The router chooses a committee for each continuum, and for each image that stands alone.
    groups = group_by_continuum(continua or [None] * len(features))
    routes = Routes.in_order([domain.routing.route(evidence, group, router) for group in groups])

    # That committee, with its backbones if it has any, chooses each image's label.
    return choose_labels(domain, run_backbones(domain, evidence, images, routes.committee), routes)


def classify_evidence(
    domain: Domain, evidence: FullEvidence, continua: Tensor | None = None, router: Router = "blend"
) -> Classification:
    """Take the last steps of `classify`, for continua (G, n) or by default for single images."""
    continua = torch.arange(len(evidence))[:, None] if continua is None else continua
    return choose_labels(domain, evidence, domain.routing.route(evidence, continua, router))


def run_all_experts(
    domain: Domain, features: Tensor, images: Sequence[Pixels] = ()
) -> FullEvidence:
    """Run every expert on every image, for continua and for a router that reads their logits."""
    parts = []
    for chunk, pixels in _chunks(features, images):
        outputs = [committee.before_routing(chunk, pixels) for committee in domain.committees]
        own_logits = [each.logits for each in outputs]
        logits = domain.network(chunk) if domain.network else torch.cat(own_logits, dim=1)
        probabilities = torch.cat([each.probabilities for each in outputs], dim=1)
        distance = torch.stack([each.distance for each in outputs]).amin(dim=0)
        log_likelihoods = domain.log_likelihoods(chunk)
        parts.append(FullEvidence(log_likelihoods, distance, probabilities, probabilities, logits))
    return FullEvidence.join(parts)


def run_likely_experts(
    domain: Domain, features: Tensor, images: Sequence[Pixels] = (), router: Router = "blend"
) -> Evidence:
    """Run each committee only on the images that might be routed to it.

    An image that the likely ones find unknown goes through all the others too, so skipping never
    makes an image unknown.
    """
    log_likelihoods = domain.log_likelihoods(features)
    distance = log_likelihoods.new_full((len(features),), torch.inf)
    probabilities = log_likelihoods.new_zeros(len(features), len(domain.classes))

    def run(wanted: Tensor) -> None:
        for index in wanted.any(dim=0).nonzero()[:, 0].tolist():
            rows, committee = wanted[:, index].nonzero()[:, 0], domain.committees[index]
            output = committee.before_routing(features[rows], select(images, rows.tolist()))
            probabilities[rows, domain.classes.columns(index)] = output.probabilities
            distance[rows] = distance[rows].minimum(output.distance)

    likely = domain.routing.likely_committees(log_likelihoods, router)
    run(likely)
    run(~likely & is_unknown(distance)[:, None])
    found = log_likelihoods, distance, probabilities, probabilities
    return FullEvidence(*found, domain.network(features)) if domain.network else Evidence(*found)


def group_by_continuum(continua: Sequence[Hashable | None]) -> list[Tensor]:
    """Return the images' indices as one (G, n) tensor for each size n of continuum."""
    members = continuum_members(continua)
    alone = [[image] for image in members.pop(None, [])]
    by_size = defaultdict(list)
    for continuum in (*alone, *members.values()):
        by_size[len(continuum)].append(continuum)
    return [torch.tensor(each) for each in by_size.values()]


def continuum_members(continua: Sequence[Hashable | None]) -> dict[Hashable | None, list[int]]:
    """Return the indices of each continuum's images, and under None those that stand alone."""
    members = defaultdict(list)
    for image, name in enumerate(continua):
        members[name].append(image)
    return members


def run_backbones[E: Evidence](
    domain: Domain, evidence: E, images: Sequence[Pixels], chosen: Tensor | None = None
) -> E:
    """Run the backbones of each image's `chosen` committee (N,), or all of them on every image."""
    if not any(expert.backbone for expert in domain.experts):
        return evidence
    combined = evidence.probabilities.clone()
    for index, committee in enumerate(domain.committees):
        rows = torch.arange(len(evidence)) if chosen is None else (chosen == index).nonzero()[:, 0]
        cells = rows, domain.classes.columns(index)
        combined[cells] = committee.after_routing(combined[cells], select(images, rows.tolist()))
    return replace(evidence, with_backbones=combined)


def run_networks(domain: Domain, features: Tensor, images: Sequence[Pixels] = ()) -> FullEvidence:
    """Run every expert and backbone once, so that any number of continua can then be classified."""
    return run_backbones(domain, run_all_experts(domain, features, images), images)


def choose_labels(domain: Domain, evidence: Evidence, routes: Routes) -> Classification:
    """Give each routed image its label. Only the backbones of its own committee count."""
    classes, rows = domain.classes, routes.image
    is_own = routes.committee[:, None] == classes.committee_of
    given = evidence.with_backbones[rows].where(is_own, evidence.probabilities[rows])
    # A very unlikely committee may not have run. Its classes share its probability in any case.
    is_unlikely = routes.probabilities[:, classes.committee_of] < math.exp(-UNLIKELY_NATS)
    given = given.where(is_own | ~is_unlikely, classes.even_shares)
    joint = classes.joint(given, routes.probabilities)
    column = classes.choose(joint, routes.allowed)
    by_task = joint.new_zeros(len(rows), len(domain.tasks)).index_add_(1, domain.task_of, joint)
    return Classification(
        task=domain.task_of[column],
        label=classes.label_of[column],
        probabilities=classes.sum_by_label(joint).clamp(max=1),
        task_probabilities=by_task,
        within_committee=classes.sum_by_label(given * is_own),
        distance=evidence.distance[rows],
        disagrees=routes.disagrees,
    )


def _chunks(
    features: Tensor, images: Sequence[Pixels]
) -> Iterator[tuple[Tensor, Sequence[Pixels]]]:
    for number, chunk in enumerate(features.split(CHUNK)):
        yield chunk, select(images, range(number * CHUNK, number * CHUNK + len(chunk)))
