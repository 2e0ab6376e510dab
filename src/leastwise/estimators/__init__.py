"""The scikit-learn faces of the methods. No other package imports scikit-learn."""
