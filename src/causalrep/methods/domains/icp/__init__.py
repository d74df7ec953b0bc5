"""Invariant causal prediction (Peters, Bühlmann and Meinshausen 2016)."""
