"""A model whose answers can be worked out by hand: it approves when income − debt exceeds a cut-off of 10.5.

Noise δ moves each of the two by 100·δ, so a plan at δ needs income − debt > 10.5 + 200·δ, at a cost of 0.01 a unit.
"""

from tests.networks import save_onnx

APPLICANT = {"income": 40, "debt": 50, "age": 37}
FEATURES = """
[model]
classes = ["Refused", "Approved"]
favourable = "Approved"

[[feature]]
name = "income"
label = "yearly income"
type = "integer"
range = [0, 100]
change = "up"

[[feature]]
name = "debt"
type = "integer"
range = [0, 100]
change = "down"

[[feature]]
name = "age"
type = "integer"
range = [18, 99]
change = "none"
"""


def save_lender(path, cut_off=10.5):
    return save_onnx(path, [([[1, -1, 0]], [100]), ([[1]], [-100 - cut_off])])


def surplus(point):
    return point["income"] - point["debt"]


def audit_files(rows):
    """Explanation n has a surplus of 5 + n % 20. So at δ = 0.02 it is robust when n % 20 is 10 or more."""
    header = "id,income,debt,age\n"
    originals = "".join(f"{number},40,50,37\n" for number in range(rows))
    explanations = "".join(f"{number},{55 + number % 20},50,37\n" for number in range(rows))
    return {"explanations": ("plans.csv", header + explanations), "originals": ("people.csv", header + originals)}


def audit_verdicts(rows):
    return [(str(number), "robust" if number % 20 >= 10 else "not_robust") for number in range(rows)]
