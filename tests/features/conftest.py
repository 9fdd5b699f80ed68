from tests.features.loans import loan, loan_with, person

__all__ = ["loan", "loan_with", "person"]
