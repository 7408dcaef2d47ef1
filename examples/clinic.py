"""A discrete-event simulation of a walk-in clinic. Only `simulate` is decorated."""

import heapq
import statistics
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from enum import Enum, IntEnum, auto

import numpy as np
from _timing import print_times

from oxjit import njit


class Urgency(IntEnum):
    CRITICAL = 0
    URGENT = 1
    ROUTINE = 2


class Kind(Enum):
    ARRIVAL = auto()
    DEPARTURE = auto()


MEAN_MINUTES = {Urgency.CRITICAL: 40.0, Urgency.URGENT: 20.0, Urgency.ROUTINE: 10.0}


@dataclass
class Patient:
    number: int
    urgency: Urgency
    arrived: float
    seen: float | None = None

    @property
    def wait(self) -> float:
        assert self.seen is not None, "the patient is still waiting"
        return self.seen - self.arrived


@dataclass(order=True)
class Event:
    time: float
    kind: Kind = field(compare=False)
    patient: Patient = field(compare=False)


class Clinic:
    def __init__(self, doctors: int, seats: int, rng: np.random.Generator) -> None:
        self.free = doctors
        self.seats = seats
        self.rng = rng
        self.now = 0.0
        self.events = []
        self.queues = [deque() for _ in Urgency]
        self.waits = defaultdict(list)
        self.turned_away = Counter()

    def __len__(self) -> int:
        return sum(map(len, self.queues))

    def schedule(self, delay: float, kind: Kind, patient: Patient) -> None:
        heapq.heappush(self.events, Event(self.now + delay, kind, patient))

    def expect(self, number: int, gap: float) -> None:
        draw = self.rng.random()
        urgency = Urgency.CRITICAL if draw < 0.1 else Urgency.URGENT if draw < 0.4 else Urgency.ROUTINE
        delay = self.rng.exponential(gap)
        self.schedule(delay, Kind.ARRIVAL, Patient(number, urgency, self.now + delay))

    def admit(self, patient: Patient) -> None:
        if len(self) >= self.seats and patient.urgency is not Urgency.CRITICAL:
            self.turned_away[patient.urgency] += 1
        else:
            self.queues[patient.urgency].append(patient)

    def call_next(self) -> None:
        while self.free and any(self.queues):
            patient = next(queue for queue in self.queues if queue).popleft()
            patient.seen = self.now
            self.free -= 1
            self.waits[patient.urgency].append(patient.wait)
            self.schedule(self.rng.gamma(2, MEAN_MINUTES[patient.urgency] / 2), Kind.DEPARTURE, patient)

    def run(self, minutes: float, gap: float) -> None:
        self.expect(0, gap)
        while self.events:
            event = heapq.heappop(self.events)
            self.now = event.time
            match event.kind:
                case Kind.ARRIVAL:
                    self.admit(event.patient)
                    if self.now < minutes:
                        self.expect(event.patient.number + 1, gap)
                case Kind.DEPARTURE:
                    self.free += 1
            self.call_next()


@njit
def simulate(settings: dict, seed: int = 0) -> tuple[dict, int]:
    clinic = Clinic(settings["doctors"], settings.get("seats", 8), np.random.default_rng(seed))
    clinic.run(settings["days"] * 24 * 60, settings["minutes between arrivals"])
    report = {
        urgency.name.lower(): (len(waits), statistics.fmean(waits), max(waits))
        for urgency, waits in sorted(clinic.waits.items())
    }
    return report, clinic.turned_away.total()


def arguments() -> tuple[dict]:
    return ({"doctors": 3, "days": 30, "minutes between arrivals": 6.0},)


def main() -> None:
    report, turned_away = simulate(*arguments())
    for urgency, (count, mean, longest) in report.items():
        print(f"{count:5} {urgency} patients waited {mean:.0f} minutes on average, and {longest:.0f} at most")
    print(f"{turned_away:5} found no seat")
    print_times("30 days", lambda: simulate.py_func(*arguments()), lambda: simulate(*arguments()), "Python")


if __name__ == "__main__":
    main()
