"""The frozen, pretrained network whose features all experts share."""
