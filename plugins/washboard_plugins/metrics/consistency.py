"""A score that needs no labels."""

import washboard as wb


class Consistency(wb.Metric):
    """The task's headline score, with the predictions on the clean images as the truth."""

    name = "consistency"
    needs_labels = False

    def per_sample(self, records: wb.Records) -> wb.Array:
        return _headline(records).per_sample(records)

    def score(self, records: wb.Records, weights: wb.Array) -> wb.Array:
        return _headline(records).score(records, weights)

    def per_class(self, records: wb.Records) -> dict[str, float]:
        return _headline(records).per_class(records)


def _headline(records: wb.Records) -> wb.Metric:
    metric: wb.Metric = records.task.default_metrics[0]()
    if metric.unit != "%" or not metric.higher_is_better:
        raise wb.InputError(
            f"consistency needs a task scored in percent, and {metric.name} is not."
        )
    return metric
