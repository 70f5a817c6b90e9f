"""A score that needs no labels."""

import washboard as wb


class Consistency(wb.Metric):
    """How little the answers change: the task's headline score, with the model's own answers on
    the clean images as the truth. It needs no labels, and says nothing of being right.
    """

    name = "consistency"
    needs_labels = False

    def per_sample(self, records: wb.Records) -> wb.Array:
        return _headline(records).per_sample(records)

    def score(self, records: wb.Records, weights: wb.Array) -> wb.Array:
        return _headline(records).score(records, weights)

    def class_scores(self, records: wb.Records, weights: wb.Array) -> dict[str, wb.Array]:
        return _headline(records).class_scores(records, weights)

    def class_members(self, records: wb.Records) -> dict[str, wb.Array]:
        return _headline(records).class_members(records)

    def rare_share(self, records: wb.Records, weights: wb.Array) -> float:
        return _headline(records).rare_share(records, weights)

    def applies(self, records: wb.Records) -> wb.Array:
        return _headline(records).applies(records)

    def per_class(self, records: wb.Records) -> dict[str, float]:
        return _headline(records).per_class(records)


def _headline(records: wb.Records) -> wb.Metric:
    metric: wb.Metric = records.task.default_metrics[0]()
    if metric.unit != "%" or not metric.higher_is_better:
        raise wb.InputError(
            f"consistency needs a task scored in percent, and {metric.name} is not."
        )
    return metric
