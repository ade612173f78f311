"""All that a report finds, as data. The page and `--json` are both made from it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

from edgeda.analysis.exports import MeasuredExport, measure_exports
from edgeda.analysis.inputs import ReportData
from edgeda.analysis.mistakes import Confusion, Mistake, commonest_confusions, worst_mistakes
from edgeda.analysis.networks import NetworkAnalysis, PreparedData
from edgeda.analysis.risks import Risk, risks
from edgeda.analysis.verdict import Verdict, labelled_verdict, unlabelled_verdict
from edgeda.export.files import Export
from edgeda.pipeline.model import Model
from edgeda.progress import Progress


@dataclass(frozen=True)
class Report:
    """What `report` found."""

    conclusion: Verdict
    before: NetworkAnalysis | None
    """The unadapted network, if the model's file keeps it."""
    now: NetworkAnalysis
    compared: list[NetworkAnalysis]
    risks: list[Risk]
    confusions: list[Confusion]
    mistakes: list[Mistake]
    """These two are empty without labelled data."""
    export: Export
    measured_exports: list[MeasuredExport]

    @classmethod
    def of(cls, model: Model, others: Sequence[Model], data: ReportData, progress: Progress) -> Self:
        """Analyse `model`, its unadapted network and the models that it is compared with."""
        trained, summary, steps = model.trained, model.summary, len(others) + 3
        progress("Analysing", 0, steps)
        prepared, before = PreparedData.of(data, trained), None
        if trained.holds_adaptation:
            unadapted = replace(trained.network, constants={**trained.network.constants, **trained.unadapted})
            uncorrected = PreparedData.of(data, trained, calibrated=False) if trained.correction else prepared
            before = NetworkAnalysis.of("unadapted", unadapted, uncorrected, data)
        progress("Analysing", 1, steps)
        name = summary.method if summary.adapted else "earlier" if before else "unadapted"
        now, compared = NetworkAnalysis.of(name, trained.network, prepared, data), []
        for done, other in enumerate(others, 2):
            progress("Analysing", done, steps)
            name = f"{other.summary.method} ({Path(other.name).name})"
            compared.append(NetworkAnalysis.of(name, other.trained.network, PreparedData.of(data, other.trained), data))
        progress("Analysing", steps - 1, steps)
        export, measured = measure_exports(model, data.test, now.test)
        progress("Analysing", steps, steps)
        class_risks, confusions, mistakes = risks(trained, now, before), [], []
        if data.test and now.test and now.evaluation:
            confusions = commonest_confusions(now.evaluation)
            mistakes = worst_mistakes(data.test, now.test.scores, data.origins, model.metadata.layout.kind == "image")
            file = model.name if Path(model.name).is_file() else "MODEL"
            earlier = before.evaluation if before else None
            conclusion = labelled_verdict(file, summary, now.evaluation, earlier, class_risks, measured)
        else:
            conclusion = unlabelled_verdict(summary, now, before)
        return cls(conclusion, before, now, compared, class_risks, confusions, mistakes, export, measured)

    @property
    def verdict(self) -> str:
        """Whether adaptation worked, in a sentence or two."""
        return self.conclusion.text

    @property
    def networks(self) -> list[NetworkAnalysis]:
        """The unadapted network if there is one, the model's own, and then those that it was compared with."""
        return [*filter(None, [self.before]), self.now, *self.compared]

    def numbers(self) -> dict[str, Any]:
        """The findings as `--json` gives them."""
        models = [
            {
                "name": network.name,
                "singular_values": network.singular_values.tolist(),
                "corresponding_angles": None if network.angles is None else network.angles.tolist(),
                "a_distance": network.a_distance,
                "joint_error": network.joint_error,
                "accuracy": network.evaluation and network.evaluation.accuracy,
            }
            for network in self.networks
        ]
        return {
            "verdict": self.verdict,
            "next_steps": [asdict(step) for step in self.conclusion.steps],
            "models": models,
            "classes": [asdict(risk) for risk in self.risks],
            "evaluation": self.now.evaluation and asdict(self.now.evaluation),
            "confusions": [asdict(confusion) for confusion in self.confusions],
            "mistakes": [asdict(mistake) for mistake in self.mistakes],
        }
