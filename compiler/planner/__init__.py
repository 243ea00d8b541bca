"""Chains the operators into map, shuffle and reduce stages."""
