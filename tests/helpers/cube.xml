<mujoco model="cube">
  <worldbody>
    <geom name="post" type="box" size="0.125 0.125 0.5"/>
    <body name="cube">
      <joint name="x" type="slide" axis="1 0 0" range="-1 1"/>
      <joint name="y" type="slide" axis="0 1 0" range="-1 1"/>
      <geom type="box" size="0.05 0.05 0.05"/>
    </body>
  </worldbody>
</mujoco>
