"""Trees grown by exact splits of sorted columns: single trees, model trees and forests."""
