"""The public names that plug-ins are written with. `tieout` loads them on first use."""

from tieout.adapters.harnesses.base import Assignment as Assignment
from tieout.adapters.harnesses.base import Harness as Harness
from tieout.adapters.harnesses.base import HarnessCrashed as HarnessCrashed
from tieout.adapters.tasks.benchmark import Benchmark as Benchmark
from tieout.adapters.tasks.writing import write_task as write_task
from tieout.domain import grading
from tieout.domain.agent import Installation as Installation
from tieout.domain.call import CallFailed as CallFailed
from tieout.domain.environment import Environment as Environment
from tieout.domain.environment import Image as Image
from tieout.domain.grading import Evidence as Evidence
from tieout.domain.records import Record as Record
from tieout.domain.rubric import Criterion as Criterion
from tieout.domain.rubric import Rubric as Rubric
from tieout.domain.task import Task as Task
from tieout.domain.trajectory import Step as Step
from tieout.domain.trajectory import ToolCall as ToolCall
from tieout.graders.checks.base import Check as Check
from tieout.graders.checks.base import OnDeliverable as OnDeliverable
from tieout.graders.checks.base import Ungradable as Ungradable
from tieout.graders.checks.base import Unmet as Unmet
from tieout.graders.checks.base import met as met
from tieout.graders.record import AttemptRecord as AttemptRecord
from tieout.graders.scoring.policy import Policy as Policy
from tieout.sandboxes.process import Process as Process
from tieout.sandboxes.protocol import Backend as Backend
from tieout.sandboxes.protocol import Channel as Channel
from tieout.sandboxes.protocol import Container as Container
from tieout.sandboxes.protocol import SandboxFailed as SandboxFailed
from tieout.sandboxes.protocol import SandboxSpec as SandboxSpec

CheckVerdict = grading.Verdict
