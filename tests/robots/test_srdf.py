import pytest

from arms import jib, joint, limit
from mlsbmp import InputError

GROUPS = (
    '<group name="turning"><joint name="turn"/></group>'
    '<group name="rising"><link name="bar"/></group>'
    '<group name="both"><chain base_link="foot" tip_link="bar"/></group>'
)


def posture(group, **values):
    joints = "".join(f'<joint name="{name}" value="{value}"/>' for name, value in values.items())
    return f'<group_state name="home" group="{group}">{joints}</group_state>'


@pytest.mark.parametrize("group", [None, "both"])
def test_a_passive_joint_is_planned_only_by_name(tmp_path, group):
    robot = jib(tmp_path, srdf=GROUPS + '<passive_joint name="turn"/>', group=group)
    assert (robot.joint_names, robot.held) == (["rise"], {"turn": 0})
    assert robot.using(joints=["turn"]).joint_names == ["turn"]


def test_a_posture_is_that_of_the_planned_group(tmp_path):
    robot = jib(
        tmp_path, srdf=GROUPS + posture("turning", turn=1) + posture("both", turn=2, rise=1)
    )
    assert robot.using("turning").using(held={"rise": 1}).posture("home") == {"turn": 1}
    assert robot.using("both").posture("home") == robot.posture("home", "both")
    with pytest.raises(InputError, match="turning, both differ on 'turn'"):
        robot.posture("home")


def test_the_postures_of_other_groups_are_joined(tmp_path):
    srdf = GROUPS + posture("turning", turn=1) + posture("rising", rise=0.5)
    assert jib(tmp_path, srdf=srdf, group="both").posture("home") == {"turn": 1, "rise": 0.5}


def test_the_first_group_of_a_name_counts(tmp_path):
    srdf = GROUPS + '<group name="turning"><joint name="rise"/></group>'
    assert jib(tmp_path, srdf=srdf, group="turning").joint_names == ["turn"]


def test_a_chain_may_lead_from_one_limb_to_another(tmp_path):
    hook = joint("swing", "revolute", "mast", "hook", limit(-1, 1))
    srdf = '<group name="across"><chain base_link="hook" tip_link="bar"/></group>'
    robot = jib(tmp_path, more=hook, srdf=srdf, group="across")
    assert robot.joint_names == ["turn", "rise", "swing"]


def test_the_virtual_joint_is_the_first_on_the_root(tmp_path):
    srdf = "".join(
        f'<virtual_joint name="{name}" type="{kind}" parent_frame="{frame}" child_link="{link}"/>'
        for name, kind, frame, link in [
            ("stray", "floating", "map", "bar"),
            ("drive", "Planar", "odom", "foot"),
            ("late", "fixed", "world", "foot"),
        ]
    )
    found = jib(tmp_path, srdf=srdf).srdf
    assert (found.virtual_joint, found.virtual_joint_type, found.world) == (
        "drive",
        "planar",
        "odom",
    )


@pytest.mark.parametrize("tag", ["enable_collision", "passive_joints"])
def test_a_misspelt_tag_is_refused(tmp_path, tag):
    with pytest.raises(InputError, match=f"'{tag}', where"):
        jib(tmp_path, srdf=f'<{tag} name="turn" link1="foot" link2="bar"/>')
