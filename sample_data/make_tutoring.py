"""Writes tutoring.csv, a simulated table, and tutoring_true_edges.csv, the graph that generated it.

Pupils with low grades get most of the tutoring, so tutored pupils score lower although tutoring helps.
"""

from pathlib import Path

import numpy as np
import pandas as pd

TRUE_CAUSES = {
    "Commute": ["School"],
    "Earlier grades": ["Help at home"],
    "Tutoring": ["Earlier grades", "Fee waiver"],
    "Sleep": ["Screen time", "Commute"],
    "Screen time": ["Phone in bedroom"],
    "Days absent": ["Sleep", "Part-time job"],
    "Study time": ["Help at home", "Part-time job"],
    "Exam score": ["Earlier grades", "Tutoring", "Study time", "Days absent"],
}


def simulate(pupils: int = 4000, seed: int = 0) -> pd.DataFrame:
    rng = np.random.default_rng(seed)

    def noise(deviation: float) -> np.ndarray:
        return rng.normal(0, deviation, pupils)

    def chance(share: float | np.ndarray) -> np.ndarray:
        return rng.random(pupils) < share

    school = rng.integers(24, size=pupils)
    help_at_home, waiver, job, phone = chance(0.45), chance(0.4), chance(0.3), chance(0.55)
    commute = np.maximum(rng.uniform(22, 50, 24)[school] + noise(7), 2).round()
    grades = np.digitize(0.9 * help_at_home + noise(1), [-0.1, 0.9])
    tutoring = chance(1 / (1 + np.exp(-(0.6 - 1.9 * grades + 1.2 * waiver))))
    screen = np.maximum(2.8 + 1.3 * phone + noise(0.9), 0).round(1)
    sleep = (9.9 - 0.35 * screen - 0.025 * commute + noise(0.6)).round(1)
    absent = np.maximum(23 - 2 * sleep + 2.5 * job + noise(2.5), 0).round()
    study = np.maximum(7 + 2.5 * help_at_home - 2 * job + noise(2), 0).round(1)
    score = (41 + 11 * grades + 6 * tutoring + 1.2 * study - 0.7 * absent + noise(6)).clip(0, 100).round()
    words = np.array(["no", "yes"])
    return pd.DataFrame(
        {
            "School": [f"School {number + 1}" for number in school],
            "Help at home": words[help_at_home.astype(int)],
            "Earlier grades": np.array(["low", "middle", "high"])[grades],
            "Fee waiver": words[waiver.astype(int)],
            "Tutoring": words[tutoring.astype(int)],
            "Part-time job": words[job.astype(int)],
            "Phone in bedroom": words[phone.astype(int)],
            "Commute": commute.astype(int),
            "Screen time": screen,
            "Sleep": sleep,
            "Study time": study,
            "Days absent": absent.astype(int),
            "Exam score": score.astype(int),
        }
    )


if __name__ == "__main__":
    simulate().to_csv(Path(__file__).with_name("tutoring.csv"), index=False)
    edges = [(cause, effect) for effect, causes in TRUE_CAUSES.items() for cause in causes]
    truth = pd.DataFrame(edges, columns=["source", "target"])
    truth.to_csv(Path(__file__).with_name("tutoring_true_edges.csv"), index=False)
