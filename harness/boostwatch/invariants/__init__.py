"""What must hold in any correct build, as plain XGBoost code.

`boostwatch repro` copies these functions into its scripts, so they import only each other, XGBoost
and its usual companions. spec/invariants.py lists them, with what each needs.
"""
