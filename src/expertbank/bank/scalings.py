"""Chooses how to show an image of more than 8 bits to a bank whose tasks learned several ways."""

from collections.abc import Mapping

from expertbank.bank.bank import Bank
from expertbank.bank.domains.domain import Domain
from expertbank.pixels import OWN_RANGE, Pixels, Scaling


def of_bank(bank: Bank) -> list[Scaling]:
    return list(dict.fromkeys(each for domain in bank.domains for each in _of_domain(domain)))


def nearest(bank: Bank, versions: Mapping[Scaling, Pixels]) -> Pixels:
    """Return the version of an image that lies nearest to a domain with that version's scaling."""
    distances = []
    for scaling, pixels in versions.items():
        own = Bank(bank.trunk, [each for each in bank.domains if scaling in _of_domain(each)])
        features = own.embed([pixels])
        distances.append(min(float(domain.distance(features)) for domain in own.domains))
    return list(versions.values())[distances.index(min(distances))]


def _of_domain(domain: Domain) -> list[Scaling]:
    """A task of 8-bit images knows nothing of deeper ones, so any other task's scaling wins."""
    learned: list[Scaling] = [expert.task.scaling for expert in domain.experts]
    return [each for each in learned if each != OWN_RANGE] or learned
