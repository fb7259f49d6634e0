"""VitaScale: a fleet of 2 to 30 instances, 720 steps and a grader."""

from evaluation.environments.vitascale.episode import Action, Episode, Observation
from evaluation.environments.vitascale.tracks import TRACKS

__all__ = ["TRACKS", "Action", "Episode", "Observation"]
