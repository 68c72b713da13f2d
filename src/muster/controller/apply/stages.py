"""The order in which a plan's actions are carried out."""

from enum import IntEnum, auto
from typing import assert_never

from muster.plan.actions import (
    Action,
    AddMetadata,
    AnnotateJob,
    CheckLogs,
    Create,
    CreateRunJob,
    Delete,
    DeleteJob,
    DeleteRunJob,
    ReadStacks,
    RemoveFinalizer,
    RemoveRunJobFinalizer,
    SaveLog,
    SaveStacks,
    Stop,
    Update,
    UpdateStatus,
)


class Stage(IntEnum):
    """Each stage ends before the next one begins. Within a stage, the plan's order holds."""

    SAVE_LOGS = auto()
    """A log can be read only while its pod exists."""
    CHANGE_OBJECTS = auto()
    REMOVE_FINALIZERS = auto()
    """A pod keeps its finalizer until it has been told to stop."""
    FOLLOW_UP = auto()
    CREATE_OBJECTS = auto()

    REMOVE_RUN_JOB_FINALIZERS = auto()
    DELETE_RUN_JOBS = auto()
    CREATE_RUN_JOBS = auto()


def stage_of(action: Action) -> Stage:
    match action:
        case SaveLog() | SaveStacks():
            return Stage.SAVE_LOGS
        case AddMetadata() | Update() | UpdateStatus() | Stop() | Delete():
            return Stage.CHANGE_OBJECTS
        case RemoveFinalizer():
            return Stage.REMOVE_FINALIZERS
        case CheckLogs() | ReadStacks() | DeleteJob() | AnnotateJob():
            return Stage.FOLLOW_UP
        case Create():
            return Stage.CREATE_OBJECTS
        case RemoveRunJobFinalizer():
            return Stage.REMOVE_RUN_JOB_FINALIZERS
        case DeleteRunJob():
            return Stage.DELETE_RUN_JOBS
        case CreateRunJob():
            return Stage.CREATE_RUN_JOBS
        case _:
            assert_never(action)
