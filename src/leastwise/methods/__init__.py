"""The learning methods: arrays in, fitted state out.

Every method takes finite targets and positive row weights; callers drop rows of zero weight.
"""
