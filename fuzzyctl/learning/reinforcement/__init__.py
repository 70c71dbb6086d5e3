"""Learning in closed loop: NEFCON, GARIC, and distillation from a teacher."""
